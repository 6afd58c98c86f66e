"""Logarithms and exponentials in plain arithmetic, which the compiler turns into SIMD loops.

Without AVX-512, NumPy calls the C library for each float64, which took a third of a prediction.
"""

import math

import numpy as np

from notegram.algorithms.jit import compile_inline, compile_kernel
from notegram.array_types import FloatArray

_LOG_2 = math.log(2)
_SQRT_HALF_BITS = np.float64(math.sqrt(0.5)).view(np.uint64)
_ONE_BITS = np.float64(1).view(np.uint64)
_MANTISSA_WIDTH, _MANTISSA_MASK = np.uint64(52), np.uint64((1 << 52) - 1)
# Adding this to a small number rounds it, and leaves its biased value in the lowest bits.
_ROUNDER = 1.5 * 2.0**52 + 1023
_ROUNDER_BITS = np.float64(1.5 * 2.0**52).view(np.uint64)
_ATANH_SERIES = tuple(2 / (2 * power + 1) for power in range(10))
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(14))


def compute_logs(values: FloatArray, output: FloatArray) -> None:
    """Write the logs of positive, normal `values` to `output`. Both must be contiguous."""
    _fill_logs(values.reshape(-1, copy=False), output.reshape(-1, copy=False))


def compute_exponentials(values: FloatArray) -> FloatArray:
    """Return the exponentials of `values`, which lie between -700 and 700."""
    output = np.empty(values.shape)
    _fill_exponentials(values.ravel(), output.ravel())
    return output


@compile_kernel
def _fill_logs(values: FloatArray, output: FloatArray) -> None:
    for index in range(len(values)):
        # Split the value into a power of two and a factor between √½ and √2.
        bits = np.float64(values[index]).view(np.uint64) + (_ONE_BITS - _SQRT_HALF_BITS)
        power = np.uint64(bits >> _MANTISSA_WIDTH | _ROUNDER_BITS).view(np.float64) - _ROUNDER
        factor = np.uint64((bits & _MANTISSA_MASK) + _SQRT_HALF_BITS).view(np.float64)
        ratio = (factor - 1) / (factor + 1)
        output[index] = power * _LOG_2 + ratio * _sum_series(_ATANH_SERIES, ratio * ratio)


@compile_kernel
def _fill_exponentials(values: FloatArray, output: FloatArray) -> None:
    for index in range(len(values)):
        rounded = values[index] * (1 / _LOG_2) + _ROUNDER
        scale = np.uint64(np.float64(rounded).view(np.uint64) << _MANTISSA_WIDTH).view(np.float64)
        remainder = values[index] - (rounded - _ROUNDER) * _LOG_2
        output[index] = scale * _sum_series(_EXP_SERIES, remainder)


@compile_inline
def _sum_series(coefficients: tuple[float, ...], argument: float) -> float:
    """Evaluate a polynomial with an even number of `coefficients`, the constant first."""
    total, square = 0.0, argument * argument
    for power in range(len(coefficients) - 2, -1, -2):  # in pairs, for a shorter dependency chain
        total = total * square + (coefficients[power] + coefficients[power + 1] * argument)
    return total
