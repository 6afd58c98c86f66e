"""The tables of benefit by order, at matched size, by pair of groups and as a trend."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from notegram.algorithms.benefit import (
    MIN_WORK_COUNT,
    compute_margin,
    compute_mean_bits,
    divide_or_nan,
    fit_trend,
)
from notegram.algorithms.conditional_entropy import (
    CONTEXTS,
    EXPECTED,
    INTERVAL,
    NO_INTERVAL,
    OBSERVED,
    SAMPLED,
    TOKENS,
)
from notegram.algorithms.strata import CROSS_WORK, MEASURES, PAPER
from notegram.array_types import BoolArray, FloatArray, IntArray
from notegram.stages.matched_samples import MatchedSamples

MAX_PAIRED_GROUPS = 32
"""All pairs of this many of the largest groups are compared; other groups only with the largest."""
MAX_SIZE_ERROR = 0.2
"""A sample is not matched if its tokens differ from the target size by a larger fraction."""

_MEASURE_NAMES = np.array(["benefit_pct", "cross_work_benefit_pct"])
_TREND_SCHEMA = pa.schema(
    {"order": pa.int64(), "measure": pa.string()}
    | dict.fromkeys(["slope", "slope_low", "slope_high"], pa.float64())
    | dict.fromkeys(["groups", "size"], pa.int64())
)


def create_table(**columns: ArrayLike) -> pa.Table:
    """Return a table of `columns`, with null in place of NaN."""
    arrays = {name: np.asarray(values) for name, values in columns.items()}
    return pa.table({name: pa.array(array, mask=array != array) for name, array in arrays.items()})


def _get_bounds(
    prefix: str, value: FloatArray, standard_error: FloatArray
) -> dict[str, FloatArray]:
    margin = compute_margin(standard_error)
    return {f"{prefix}_low": value - margin, f"{prefix}_high": value + margin}


class SampleEstimates(NamedTuple):
    """Arrays of equal shape, with one element per sample."""

    works: IntArray
    tokens: IntArray
    benefit: FloatArray
    standard_error: FloatArray

    def select_samples(self, *index: int | slice | IntArray) -> SampleEstimates:
        return SampleEstimates._make(values[index] for values in self)


@dataclass(frozen=True)
class BenefitEstimates:
    """The estimates of one analysis. Groups are identified by their indices."""

    samples: MatchedSamples
    estimates: SampleEstimates
    """Shape (measures, orders, groups, tiers + 1); the last tier is the whole group."""
    is_matched: BoolArray
    """Shape (measures, orders, groups, tiers): whether a sample exists and has about its size."""

    @classmethod
    def from_arrays(
        cls, values: FloatArray, samples: MatchedSamples, work_counts: IntArray
    ) -> Self:
        """Combine the `values` of `collect_estimates` with the whole groups' `work_counts`."""
        token_counts, benefits, standard_errors = np.moveaxis(values, 0, 3)
        tier_count = token_counts.shape[-1] - 1
        works = np.empty(token_counts.shape, np.int64)
        works[..., :-1] = samples.work_counts[..., :tier_count]
        works[PAPER, ..., -1] = work_counts
        works[CROSS_WORK, ..., -1] = token_counts[CROSS_WORK, 0, :, -1]  # one token per work
        standard_errors = np.where(works < MIN_WORK_COUNT, np.nan, standard_errors)
        size_errors = token_counts[..., :-1] / samples.sizes[:, :, None, :tier_count] - 1
        estimates = SampleEstimates(works, token_counts.astype(np.int64), benefits, standard_errors)
        return cls(samples, estimates, np.abs(size_errors) <= MAX_SIZE_ERROR)

    def build_order_table(self, paper_sums: IntArray, permutes_first_order: bool) -> pa.Table:
        """Return the rows of `entropy.csv`.

        Args:
            paper_sums: The merged `Sums.paper`.
            permutes_first_order: False if the baseline at order 1 is the entropy at order 0.
        """
        rows = paper_sums[paper_sums[:, INTERVAL] == NO_INTERVAL]
        groups, orders = np.divmod(np.arange(len(rows)), self.is_matched.shape[1])
        if not permutes_first_order:
            rows[orders == 1, EXPECTED:] = rows[orders == 0, OBSERVED, None]
        runs, token_counts = rows[:, SAMPLED], rows[:, TOKENS]
        run_mean = divide_or_nan(runs.sum(axis=1, dtype=float), runs.shape[1])
        run_sd = (runs - runs[:, :1]).std(axis=1, ddof=1) if runs.shape[1] > 1 else np.nan
        permuted_token_counts = token_counts * (orders > 0)
        paper, cross_work = (self.estimates.select_samples(m, orders, groups, -1) for m in MEASURES)
        return create_table(
            group=groups,
            order=orders,
            tokens=token_counts,
            contexts=rows[:, CONTEXTS],
            ce=compute_mean_bits(rows[:, OBSERVED], token_counts),
            baseline_ce=compute_mean_bits(rows[:, EXPECTED], permuted_token_counts),
            benefit_pct=paper.benefit,
            sampled_ce=compute_mean_bits(run_mean, permuted_token_counts),
            sampled_sd=compute_mean_bits(run_sd, permuted_token_counts),
            benefit_se=paper.standard_error,
            **_get_bounds("benefit", paper.benefit, paper.standard_error),
            works=paper.works,
            cross_work_tokens=cross_work.tokens,
            cross_work_benefit_pct=cross_work.benefit,
            **_get_bounds("cross_work_benefit", cross_work.benefit, cross_work.standard_error),
        )

    def build_matched_table(self) -> pa.Table:
        """Return the rows of `matched.csv`: each group's benefits at each size that it matches."""
        indices = np.argwhere(self.is_matched.transpose(2, 1, 0, 3))
        groups, orders, measures, tiers = indices[indices[:, 1] > 0].T
        rows = self.estimates.select_samples(measures, orders, groups, tiers)
        return create_table(
            group=groups,
            order=orders,
            measure=_MEASURE_NAMES[measures],
            size=self.samples.sizes[measures, orders, tiers],
            works=rows.works,
            tokens=rows.tokens,
            benefit=rows.benefit,
            benefit_se=rows.standard_error,
            **_get_bounds("benefit", rows.benefit, rows.standard_error),
        )

    def build_difference_table(self) -> pa.Table:
        """Return the rows of `differences.csv`: pairs at the largest size that both reach."""
        ranks = np.argsort(-self.estimates.tokens[PAPER, 0, :, -1], kind="stable").argsort()
        is_paired = np.maximum.outer(ranks, ranks) < MAX_PAIRED_GROUPS
        is_paired |= np.minimum.outer(ranks, ranks) == 0
        max_order = self.is_matched.shape[1] - 1
        a, b = np.repeat(np.triu(is_paired, 1).nonzero(), max_order, axis=1)
        orders = np.arange(len(a)) % max_order + 1
        paper_a, paper_b, difference, standard_error = self._compare_groups(PAPER, orders, a, b)
        cross_work_a, cross_work_b, *cross_work = self._compare_groups(CROSS_WORK, orders, a, b)
        return create_table(
            group_a=a,
            group_b=b,
            order=orders,
            works_a=paper_a.works,
            works_b=paper_b.works,
            tokens_a=paper_a.tokens,
            tokens_b=paper_b.tokens,
            benefit_a=paper_a.benefit,
            benefit_b=paper_b.benefit,
            difference=difference,
            difference_se=standard_error,
            **_get_bounds("difference", difference, standard_error),
            cross_work_tokens_a=cross_work_a.tokens,
            cross_work_tokens_b=cross_work_b.tokens,
            cross_work_difference=cross_work[0],
            **_get_bounds("cross_work_difference", *cross_work),
        )

    def _compare_groups(
        self, measure: int, orders: IntArray, a: IntArray, b: IntArray
    ) -> tuple[SampleEstimates, SampleEstimates, FloatArray, FloatArray]:
        """Return the samples of groups `a` and `b`, their difference and its standard error.

        The difference is NaN unless both samples are matched. Groups with no common size are whole.
        """
        tier_counts = self.samples.tier_counts[measure]
        tiers = np.minimum(tier_counts[orders, a], tier_counts[orders, b]) - 1
        first, second = (
            self.estimates.select_samples(measure, orders, groups, tiers) for groups in (a, b)
        )
        is_matched = np.pad(self.is_matched[measure], [(0, 0), (0, 0), (0, 1)])
        mask = np.where(is_matched[orders, a, tiers] & is_matched[orders, b, tiers], 1, np.nan)
        standard_error = np.hypot(first.standard_error, second.standard_error)
        return first, second, mask * (first.benefit - second.benefit), mask * standard_error

    def build_trend_table(self, group_values: FloatArray) -> pa.Table:
        """Return the rows of `trend.csv`, over the matched samples that have an interval.

        Args:
            group_values: The value of `--by` for each group; NaN for one that has no number.
        """
        records = []
        for order in range(1, self.is_matched.shape[1]):
            for measure in MEASURES:
                _, _, benefits, errors = self.estimates.select_samples(
                    measure, order, slice(None), 0
                )
                is_used = self.is_matched[measure, order].any(axis=1)
                is_used &= np.isfinite(group_values + benefits + errors)
                record = {
                    "order": order,
                    "measure": _MEASURE_NAMES[measure],
                    "groups": is_used.sum(),
                }
                if len(np.unique(group_values[is_used])) > 1:
                    slope, margin = fit_trend(
                        group_values[is_used], benefits[is_used], errors[is_used]
                    )
                    record |= {
                        "slope": slope,
                        "slope_low": slope - margin,
                        "slope_high": slope + margin,
                    }
                    record["size"] = self.samples.sizes[measure, order, 0]
                records.append(record)
        return pa.Table.from_pylist(records, _TREND_SCHEMA)
