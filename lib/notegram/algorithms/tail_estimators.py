"""Three estimators of a tail index ξ, and the errors that the double bootstrap minimizes.

`log_values` is always the logarithms of a sample in descending order, of shape (n,). Each estimator
has an auxiliary estimator with the same limit, and the mean squared difference between the two is
smallest near the optimal threshold.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from notegram.algorithms.jit import compile_helper, compile_kernel
from notegram.array_types import FloatArray

ALPHA = 0.6  # the kernel estimator's smoothing exponent
_DRAW_BATCH_SIZE = 2**17  # fits in the CPU cache


def estimate_hill(log_values: FloatArray, k: int) -> float:
    """Return Hill's estimate from the `k` largest values.

    >>> estimate_hill(np.array([4.0, 2.0, 1.0, 0.0]), 2)
    2.0
    """
    return float(np.mean(log_values[:k] - log_values[k]))


def estimate_moment(log_values: FloatArray, k: int) -> float:
    """Return the estimate of Dekkers, Einmahl and de Haan from the `k` largest values."""
    excesses = log_values[:k] - log_values[k]
    with np.errstate(all="ignore"):
        return float(excesses.mean() + 1 - 0.5 * np.mean(excesses**2) / excesses.var())


def estimate_biweight(log_values: FloatArray, bandwidth: float) -> float:
    """Return the estimate of Groeneboom, Lopuhaä and de Wolf from the top `bandwidth` fraction."""
    spacings = -np.diff(log_values[: int(len(log_values) * bandwidth)])
    u = np.arange(1, len(spacings) + 1) / (len(log_values) * bandwidth)
    weights, slopes = (1 - u**2) ** 2, -4 * u**2 * (1 - u**2)
    with np.errstate(all="ignore"):
        ratio = np.sum(u**ALPHA * slopes * spacings) / np.sum(u**ALPHA * weights * spacings)
    return float(15 / 8 * np.sum(u * weights * spacings) + ALPHA + ratio)


class BootstrapErrors(NamedTuple):
    """Squared errors summed over the resamples; infinite where a resample has no estimate."""

    hill: FloatArray  # (threshold_count,): indexed by k, the number of largest values used
    moment: FloatArray  # (threshold_count,)
    kernel: FloatArray  # (bandwidth_count,)


def compute_bootstrap_errors(
    log_values: FloatArray,
    resample_size: int,
    threshold_count: int,
    bandwidths: FloatArray,
    resample_count: int,
    rng: np.random.Generator,
) -> BootstrapErrors:
    """Sum the squared difference between each estimator and its auxiliary over resamples.

    Args:
        log_values: The sample's logarithms, in descending order.
        resample_size: The number of values in each resample.
        threshold_count: Hill's and the moment estimator are evaluated for each k below this.
        bandwidths: The kernel estimator's bandwidths, ascending.
        resample_count: The number of resamples.
        rng: Draws the resamples.
    """
    errors = BootstrapErrors(*map(np.zeros, (threshold_count, threshold_count, len(bandwidths))))
    widths = resample_size * bandwidths
    ranks = np.arange(int(widths.max(initial=1)), dtype=np.float64)
    batch_size = max(_DRAW_BATCH_SIZE // resample_size, 1)
    for batch_start in range(0, resample_count, batch_size):
        shape = min(batch_size, resample_count - batch_start), resample_size
        indices = rng.integers(len(log_values), size=shape, dtype=np.int32)
        indices.sort()
        _accumulate_errors(log_values, indices, widths, ranks**ALPHA, *errors)
    for estimator_errors in errors:
        estimator_errors[np.isnan(estimator_errors)] = np.inf
    return errors


@compile_kernel
def _accumulate_errors(
    log_values: FloatArray,
    indices: NDArray[np.int32],
    widths: FloatArray,
    rank_powers: FloatArray,
    hill_errors: FloatArray,
    moment_errors: FloatArray,
    kernel_errors: FloatArray,
) -> None:
    """Add the errors of the resamples `indices`, of shape (batch_size, resample_size), row-sorted.

    `widths` has each bandwidth in ranks, and `rank_powers[k]` is k ** ALPHA.
    """
    spacings = np.empty(max(len(hill_errors), len(rank_powers)))
    power_sums = np.empty((3, len(hill_errors)))
    for row in range(len(indices)):
        for k in range(1, len(spacings)):
            spacings[k] = log_values[indices[row, k - 1]] - log_values[indices[row, k]]
        _sum_excess_powers(spacings, power_sums)
        _add_moment_errors(power_sums, hill_errors, moment_errors)
        _add_kernel_errors(spacings, widths, rank_powers, kernel_errors)


@compile_helper
def _sum_excess_powers(spacings: FloatArray, power_sums: FloatArray) -> None:
    """Set `power_sums[p - 1, k]` to the sum of the p-th powers of the top k excesses."""
    s1 = s2 = s3 = 0.0
    for k in range(power_sums.shape[1]):
        spacing = spacings[k] if k else 0.0  # lowering the threshold adds this to every excess
        s3 += spacing * (3 * s2 + spacing * (3 * s1 + spacing * k))
        s2 += spacing * (2 * s1 + spacing * k)
        s1 += spacing * k
        power_sums[0, k], power_sums[1, k], power_sums[2, k] = s1, s2, s3


@compile_helper
def _add_moment_errors(
    power_sums: FloatArray, hill_errors: FloatArray, moment_errors: FloatArray
) -> None:
    for k in range(len(hill_errors)):
        scale = 1 / k
        m1, m2, m3 = power_sums[0, k] * scale, power_sums[1, k] * scale, power_sums[2, k] * scale
        hill_errors[k] += (m2 - 2 * m1 * m1) ** 2
        estimate = m1 - 0.5 * m2 / (m2 - m1 * m1)
        auxiliary = sqrt(0.5 * m2) - 2 / 3 * m3 / (m3 - m1 * m2)
        moment_errors[k] += (estimate - auxiliary) ** 2


@compile_helper
def _add_kernel_errors(
    spacings: FloatArray, widths: FloatArray, rank_powers: FloatArray, errors: FloatArray
) -> None:
    """Add (biweight − triweight)² for each width, from running sums of the kernels' monomials."""
    p0 = p2 = p4 = p6 = q0 = q2 = q4 = q6 = 0.0
    k = 1
    for index in range(len(widths)):
        width = widths[index]
        while k < int(width):
            p, q, k2 = spacings[k] * k, spacings[k] * rank_powers[k], float(k) * k
            k4 = k2 * k2
            p0, p2, p4, p6 = p0 + p, p2 + p * k2, p4 + p * k4, p6 + p * k4 * k2
            q0, q2, q4, q6 = q0 + q, q2 + q * k2, q4 + q * k4, q6 + q * k4 * k2
            k += 1
        u = 1 / width
        v = u * u
        biweight = 15 / 8 * u * (p0 - v * (2 * p2 - v * p4))
        biweight -= 4 * v * (q2 - v * q4) / (q0 - v * (2 * q2 - v * q4))
        triweight = 35 / 16 * u * (p0 - v * (3 * p2 - v * (3 * p4 - v * p6)))
        triweight -= (
            6 * v * (q2 - v * (2 * q4 - v * q6)) / (q0 - v * (3 * q2 - v * (3 * q4 - v * q6)))
        )
        errors[index] += (biweight - triweight) ** 2
