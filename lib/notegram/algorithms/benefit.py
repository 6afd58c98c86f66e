"""The predictive benefit, its confidence interval and its trend, from sums of bits."""

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import stdtrit

from notegram.algorithms import conditional_entropy as columns
from notegram.algorithms.permutation_baseline import UNITS_PER_BIT
from notegram.algorithms.strata import MEASURES, PAPER, REPLICATE_COUNT, SPLIT_COUNT
from notegram.array_types import FloatArray, IntArray

SIGNIFICANCE_LEVEL = 0.05
MIN_WORK_COUNT = 8
"""A sample with fewer works gets no confidence interval."""


def divide_or_nan(numerator: ArrayLike, denominator: ArrayLike) -> FloatArray:
    """Return `numerator / denominator`, or NaN where `denominator` is 0."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(np.equal(denominator, 0), np.nan, np.divide(numerator, denominator))


def compute_mean_bits(fixed_point_sums: ArrayLike, counts: ArrayLike) -> FloatArray:
    """Return `fixed_point_sums / counts` in bits."""
    return divide_or_nan(fixed_point_sums, counts) / UNITS_PER_BIT


def compute_benefit_pct(entropy: ArrayLike, baseline: ArrayLike) -> FloatArray:
    """Return how far `entropy` lies below `baseline`, in percent of `baseline`."""
    return 100 * (1 - divide_or_nan(entropy, baseline))


def estimate_benefits(
    replicate_sums: IntArray, max_order: int, tier_count: int, permutes_first_order: bool
) -> FloatArray:
    """Return the token counts, benefits and standard errors of one group.

    Args:
        replicate_sums: The group's merged `Sums.replicates`.
        max_order: The highest order in them.
        tier_count: The number of matched tiers. The whole group gets the index after them.
        permutes_first_order: False if, as for the paper's melodies, the paper's baseline at
            order 1 is the entropy at order 0.

    Returns:
        Shape (3, measures, max_order + 1, tier_count + 1), with NaN where a value is undefined.
    """
    sums = np.zeros((3, len(MEASURES), max_order + 1, tier_count + 1, REPLICATE_COUNT), np.int64)
    measures, orders, tiers, replicates = replicate_sums.T[columns.MEASURE : columns.INTERVAL]
    totals = replicate_sums.T[columns.TOKENS :]
    sums[:, measures, orders, np.minimum(tiers, tier_count), replicates] = totals
    token_counts, observed, expected = sums
    if not permutes_first_order:
        expected[PAPER, 1] = observed[PAPER, 0]
    expected[:, 0] = 0
    benefits = compute_benefit_pct(observed, expected)
    return np.array([token_counts[..., 0], benefits[..., 0], _estimate_standard_error(benefits)])


def _estimate_standard_error(replicates: FloatArray) -> FloatArray:
    """Return the half-sample standard error of `replicates[..., 0]`.

    Args:
        replicates: An estimate on each row of `strata.REPLICATE_BLOCKS`, along the last axis.
            A split with a NaN half is ignored.
    """
    differences = replicates[..., 1 : SPLIT_COUNT + 1] - replicates[..., SPLIT_COUNT + 1 :]
    split_counts = np.isfinite(differences).sum(axis=-1)
    return np.sqrt(divide_or_nan(np.nansum(differences**2, axis=-1), split_counts) / 4)


def compute_margin(standard_error: ArrayLike, df: int = SPLIT_COUNT) -> FloatArray:
    """Return the 95% interval's half-width for `standard_error`, with `df` degrees of freedom."""
    return stdtrit(df, 1 - SIGNIFICANCE_LEVEL / 2) * standard_error


def fit_trend(
    x: FloatArray, benefits: FloatArray, standard_errors: FloatArray
) -> tuple[float, float]:
    """Return the least-squares slope of `benefits` on `x`, and the half-width of its 95% interval.

    The interval combines the groups' `standard_errors` with any further scatter about the line, so
    that one unusual group is not taken for a trend. `x` needs two distinct values.
    """
    deviations = x - x.mean()
    weights = deviations / (deviations**2).sum()
    slope = (weights * benefits).sum()
    margin = compute_margin(np.sqrt((weights**2 * standard_errors**2).sum()))
    if df := len(x) - 2:
        residuals = benefits - benefits.mean() - slope * deviations
        excess_variance = max((residuals**2).sum() / df - (standard_errors**2).mean(), 0)
        margin = np.hypot(margin, compute_margin(np.sqrt(excess_variance * (weights**2).sum()), df))
    return float(slope), float(margin)
