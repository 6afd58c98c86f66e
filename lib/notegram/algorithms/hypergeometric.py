"""x log x of hypergeometric variables: its exact mean, and samples of x. For use in kernels.

Functions that take arrays evaluate one distribution per element, in loops that compile to SIMD.
"""

from math import factorial

import numpy as np

from notegram.algorithms.jit import compile_inline
from notegram.array_types import FloatArray

MAX_DEGREE = 16
_MIN_RELATIVE_WEIGHT = 1e-13  # of the probability at the mode
_LOOKUP_SIZE = 1 << 12
_X_LOG_X = np.arange(_LOOKUP_SIZE) * np.log2(np.maximum(np.arange(_LOOKUP_SIZE), 1))
NEWTON_COEFFICIENTS = np.array(
    [np.diff(_X_LOG_X[: j + 1], j)[0] / factorial(j) for j in range(MAX_DEGREE + 1)]
)
"""For x ≤ `MAX_DEGREE`, x log x is the sum of these times the falling powers 1, x, x(x − 1), …"""


@compile_inline
def compute_x_log_x(x: float) -> float:
    """Return x log₂ x for a non-negative whole number `x`."""
    return _X_LOG_X[np.uint64(np.int64(x))] if x < _LOOKUP_SIZE else x * np.log2(x)


@compile_inline
def _get_mode(population: float, successes: float, draws: float) -> float:
    return np.floor((successes + 1.0) * (draws + 1.0) / (population + 2.0))


@compile_inline
def _get_next_ratio(population: float, successes: float, draws: float, k: float) -> float:
    """Return P(k + 1) / P(k)."""
    return (successes - k) * (draws - k) / ((k + 1.0) * (population - successes - draws + k + 1.0))


@compile_inline
def _get_previous_ratio(population: float, successes: float, draws: float, k: float) -> float:
    """Return P(k − 1) / P(k)."""
    slack = population - successes - draws
    return k * (slack + k) / ((successes - k + 1.0) * (draws - k + 1.0))


@compile_inline
def add_mean_x_log_x(
    means: FloatArray,
    populations: FloatArray,
    successes: FloatArray,
    draws: FloatArray,
    buffer: FloatArray,
) -> None:
    """Add the mean of x log x to `means` wherever `successes` and `draws` exceed `MAX_DEGREE`.

    The probabilities are summed outwards from the mode, until they are negligible.

    Args:
        means: Shape (n,), like `populations`, `successes` and `draws`.
        buffer: Scratch space of shape (5, n).
    """
    ks, weights, total_weights, sums, is_large = (
        buffer[0],
        buffer[1],
        buffer[2],
        buffer[3],
        buffer[4],
    )
    for step in (1.0, -1.0):
        for i in range(len(means)):
            ks[i] = _get_mode(populations[i], successes[i], draws[i])
            weights[i] = is_large[i] = min(successes[i], draws[i]) > MAX_DEGREE
        if step > 0:
            for i in range(len(means)):
                total_weights[i], sums[i] = 1.0, compute_x_log_x(ks[i])
        active_count = 1
        while active_count:
            if step > 0:
                for i in range(len(means)):
                    weights[i] *= _get_next_ratio(populations[i], successes[i], draws[i], ks[i])
            else:
                for i in range(len(means)):
                    weights[i] *= _get_previous_ratio(populations[i], successes[i], draws[i], ks[i])
            active_count = 0
            for i in range(len(means)):
                is_active = weights[i] > _MIN_RELATIVE_WEIGHT
                weights[i] *= is_active
                ks[i] += step * is_active
                total_weights[i] += weights[i]
                active_count += is_active
            for i in range(len(means)):
                sums[i] += weights[i] * compute_x_log_x(ks[i])
    for i in range(len(means)):
        means[i] += is_large[i] * sums[i] / total_weights[i]


@compile_inline
def sample_hypergeometric(
    population: int, successes: int, draws: int, uniform: float, weights: FloatArray
) -> int:
    """Sample by inversion, from a `uniform` variate in [0, 1).

    `weights` is scratch space for ten standard deviations on each side of the mode.
    """
    if draws == 1 or successes <= 1:
        return int(uniform * population < successes * draws)
    if draws == population:
        return successes
    min_k = max_k = int(_get_mode(population, successes, draws))
    offset = len(weights) // 2 - max_k
    weights[max_k + offset] = weight = 1.0
    while weight > _MIN_RELATIVE_WEIGHT and max_k < min(successes, draws):
        weight *= _get_next_ratio(population, successes, draws, max_k)
        max_k += 1
        weights[max_k + offset] = weight
    weight = 1.0
    while weight > _MIN_RELATIVE_WEIGHT and min_k > max(0, successes + draws - population):
        weight *= _get_previous_ratio(population, successes, draws, min_k)
        min_k -= 1
        weights[min_k + offset] = weight
    remaining_weight = uniform * weights[min_k + offset : max_k + offset + 1].sum()
    for k in range(min_k, max_k):
        remaining_weight -= weights[k + offset]
        if remaining_weight < 0:
            return k
    return max_k
