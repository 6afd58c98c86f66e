"""Vuong's test of a discrete power law against a log-normal and a stretched exponential."""

from math import erfc, log, nan, sqrt
from typing import NamedTuple

import numpy as np

from notegram.algorithms.likelihood_alternatives import fit_alternative
from notegram.algorithms.likelihood_power_law import fit_power_law
from notegram.algorithms.zipf_thresholds import MIN_TYPE_COUNT, SIGNIFICANCE_LEVEL
from notegram.array_types import FloatArray, IntArray

MIN_DISTINCT_COUNT = 3  # the alternatives have two parameters
MIN_REPORTED_CURVATURE = 1e-4  # below this an alternative has degenerated to a power law


class LikelihoodComparison(NamedTuple):
    """The three fits to the types with frequency >= `mle_xmin`. docs/zipf.md has the formulas.

    Each `_llr` is the power law's log-likelihood minus the alternative's, and each `_p` is its
    two-sided p-value. The parameters of a degenerate alternative are NaN.
    """

    mle_xmin: int
    mle_types: int
    mle_alpha: float
    lognormal_mu: float
    lognormal_sigma: float
    lognormal_llr: float
    lognormal_p: float
    stretched_log_lambda: float
    stretched_beta: float
    stretched_llr: float
    stretched_p: float
    mle_favoured: str
    """`power_law`, `lognormal`, `stretched_exponential` or `inconclusive`."""


class _Alternative(NamedTuple):
    slope: float
    curvature: float  # NaN if degenerate
    log_likelihood_ratio: float
    p_value: float


def compare_likelihoods(
    frequencies: IntArray, type_counts: IntArray, xmin: int | None = None
) -> LikelihoodComparison | None:
    """Fit the three distributions to the tail of a frequency spectrum, and compare them.

    Args:
        frequencies: Shape (n,). The distinct frequencies, ascending.
        type_counts: Shape (n,). The number of types with each frequency.
        xmin: The tail begins at the first frequency that is at least this. By default it
            minimizes the power law's Kolmogorov-Smirnov distance.

    Returns:
        None if no tail has `MIN_TYPE_COUNT` types and `MIN_DISTINCT_COUNT` distinct frequencies.

    >>> sample = np.random.default_rng(0).zipf(2.5, 10_000)
    >>> result = compare_likelihoods(*np.unique(sample, return_counts=True))
    >>> result.mle_xmin, round(result.mle_alpha, 1)
    (1, 2.5)
    """
    start = np.searchsorted(frequencies, xmin or 0)
    values, counts = frequencies[start:].astype(np.float64), type_counts[start:].astype(np.float64)
    tail_sizes = np.cumsum(counts[::-1])[MIN_DISTINCT_COUNT - 1 :]
    if not (candidate_count := int(np.count_nonzero(tail_sizes >= MIN_TYPE_COUNT))):
        return None
    index, alpha, log_constant = fit_power_law(values, counts, 1 if xmin else candidate_count)
    values, counts = values[index:], counts[index:]
    log_probabilities = log_constant - alpha * np.log(values / values[0])
    lognormal, stretched = (
        _compare_alternative(is_stretched, values, counts, log_probabilities)
        for is_stretched in (False, True)
    )
    log_origin = log(values[0] - 0.5)
    return LikelihoodComparison(
        mle_xmin=int(values[0]),
        mle_types=int(counts.sum()),
        mle_alpha=alpha,
        lognormal_mu=log_origin - lognormal.slope / lognormal.curvature,
        lognormal_sigma=lognormal.curvature**-0.5,
        lognormal_llr=lognormal.log_likelihood_ratio,
        lognormal_p=lognormal.p_value,
        stretched_log_lambda=(
            float(np.log(stretched.slope / stretched.curvature)) / stretched.curvature - log_origin
        ),
        stretched_beta=stretched.curvature,
        stretched_llr=stretched.log_likelihood_ratio,
        stretched_p=stretched.p_value,
        mle_favoured=_choose_favoured({"lognormal": lognormal, "stretched_exponential": stretched}),
    )


def _compare_alternative(
    is_stretched: bool, values: FloatArray, counts: FloatArray, power_law_logs: FloatArray
) -> _Alternative:
    edges = np.log((values[:, None] + [-0.5, 0.5]) / (values[0] - 0.5))
    log_probabilities = np.empty(len(values))
    slope, curvature = fit_alternative(is_stretched, edges, counts, log_probabilities)
    differences = power_law_logs - log_probabilities
    # np.sum, unlike a BLAS dot product, gives the same result for any thread count.
    ratio = float(np.sum(counts * differences))
    squared_deviations = float(np.sum(counts * (differences - ratio / counts.sum()) ** 2))
    p_value = erfc(abs(ratio) / sqrt(2 * squared_deviations)) if squared_deviations else 1.0
    curvature = curvature if curvature >= MIN_REPORTED_CURVATURE else nan
    return _Alternative(slope, curvature, ratio, p_value)


def _choose_favoured(alternatives: dict[str, _Alternative]) -> str:
    ratios = {
        name: fit.log_likelihood_ratio
        for name, fit in alternatives.items()
        # A degenerate alternative differs from the power law only in its discretization.
        if fit.p_value < SIGNIFICANCE_LEVEL and (fit.log_likelihood_ratio > 0 or fit.curvature > 0)
    }
    if min(ratios.values(), default=0) < 0:
        return min(ratios, key=ratios.__getitem__)
    return "power_law" if len(ratios) == len(alternatives) else "inconclusive"
