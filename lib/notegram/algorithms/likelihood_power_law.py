"""Maximum-likelihood fit of the discrete power law p(x) = x^−α / ζ(α, xmin), for x >= xmin.

`values` and `counts` have shape (n,): the distinct values, ascending, and their multiplicities.
"""

from math import exp, inf, log, nan, sqrt

from notegram.algorithms.jit import compile_helper, compile_kernel
from notegram.array_types import FloatArray

_MIN_ALPHA, _MAX_ALPHA = 1.001, 1000.0
_TOLERANCE = 1e-9  # on log(α − 1)
_GOLDEN_RATIO = (1 + sqrt(5)) / 2
_BERNOULLI_COEFFICIENTS = (1 / 12, -1 / 720, 1 / 30240, -1 / 1209600, 1 / 47900160)  # B(2k) / (2k)!


@compile_kernel
def fit_power_law(
    values: FloatArray, counts: FloatArray, candidate_count: int
) -> tuple[int, float, float]:
    """Choose xmin to minimize the Kolmogorov-Smirnov distance (Clauset, Shalizi and Newman, 2009).

    Args:
        values: The distinct values, ascending.
        counts: Their multiplicities.
        candidate_count: xmin is one of the first `candidate_count` values.

    Returns:
        The index of xmin in `values`, α, and log p(xmin).
    """
    tail_size = log_sum = 0.0
    for index in range(len(values)):
        tail_size += counts[index]
        log_sum += counts[index] * log(values[index])
    best_index, best_alpha, min_distance = 0, nan, inf
    for index in range(candidate_count):
        alpha = _fit_alpha(values[index], log_sum / tail_size - log(values[index]))
        distance = _compute_distance(values[index:], counts[index:], tail_size, alpha, min_distance)
        if distance < min_distance:
            best_index, best_alpha, min_distance = index, alpha, distance
        tail_size -= counts[index]
        log_sum -= counts[index] * log(values[index])
    return best_index, best_alpha, -log(_evaluate_scaled_zeta(best_alpha, values[best_index]))


@compile_helper
def _evaluate_scaled_zeta(alpha: float, x: float) -> float:
    """Return x^α · ζ(α, x) by Euler-Maclaurin summation. The scaling prevents underflow."""
    total, y = 0.0, x
    while y < 10 + 2 * alpha:
        term = (x / y) ** alpha
        total, y = total + term, y + 1
        if term < 1e-18:
            return total
    remainder, factor, order = y / (alpha - 1) + 0.5, alpha / y, alpha + 1
    for coefficient in _BERNOULLI_COEFFICIENTS:
        remainder += coefficient * factor
        factor *= order * (order + 1) / (y * y)
        order += 2
    return total + (x / y) ** alpha * remainder


@compile_helper
def _fit_alpha(xmin: float, mean_log_ratio: float) -> float:
    """Return α, given the mean of log(x / xmin), by golden-section search on log(α − 1)."""
    low, high = log(_MIN_ALPHA - 1), log(_MAX_ALPHA - 1)
    best = low + (high - low) / _GOLDEN_RATIO
    min_loss = _compute_loss(1 + exp(best), xmin, mean_log_ratio)
    while high - low > _TOLERANCE:
        is_upper_larger = high - best > best - low
        probe = best + ((high if is_upper_larger else low) - best) / _GOLDEN_RATIO**2
        loss = _compute_loss(1 + exp(probe), xmin, mean_log_ratio)
        if loss < min_loss:
            best, probe, min_loss = probe, best, loss
        low, high = (low, probe) if probe > best else (probe, high)
    return 1 + exp(best)


@compile_helper
def _compute_loss(alpha: float, xmin: float, mean_log_ratio: float) -> float:
    """Return the mean negative log-likelihood."""
    return alpha * mean_log_ratio + log(_evaluate_scaled_zeta(alpha, xmin))


@compile_helper
def _compute_distance(
    values: FloatArray, counts: FloatArray, tail_size: float, alpha: float, limit: float
) -> float:
    """Return the largest error of P(X >= x) over `values`, stopping once it reaches `limit`."""
    normalizer = _evaluate_scaled_zeta(alpha, values[0])
    distance, remaining_count = 0.0, tail_size
    for index in range(len(values)):
        x = values[index]
        survival = (values[0] / x) ** alpha * _evaluate_scaled_zeta(alpha, x) / normalizer
        distance = max(distance, abs(survival - remaining_count / tail_size))
        if distance >= limit:
            break
        remaining_count -= counts[index]
    return distance
