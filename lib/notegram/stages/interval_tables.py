"""The tables of benefit by a context's first interval, from the entropy sums."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike
lazy from scipy.special import stdtr

from notegram.algorithms.benefit import (
    SIGNIFICANCE_LEVEL,
    compute_benefit_pct,
    compute_mean_bits,
    divide_or_nan,
)
from notegram.algorithms.conditional_entropy import (
    CONTEXTS,
    EXPECTED,
    GROUP,
    INTERVAL,
    NO_INTERVAL,
    OBSERVED,
    ORDER,
    SAMPLED,
    START_INTERVAL,
    TOKENS,
)
from notegram.array_types import FloatArray, IntArray
from notegram.stages.benefit_tables import create_table

_T_TEST_SCHEMA = pa.schema(
    {"group": pa.int64(), "order": pa.int64(), "interval_a": pa.int64(), "interval_b": pa.int64()}
    | {"t": pa.float64(), "p": pa.float64(), "p_bonferroni": pa.float64(), "verdict": pa.string()}
)
_CORRELATION_SCHEMA = pa.schema(
    {"group": pa.int64(), "order": pa.int64(), "r": pa.float64(), "df": pa.int64()}
    | {"p": pa.float64()}
)


def build_interval_table(sums: IntArray) -> pa.Table:
    """Return the rows of `intervals.csv` from the merged `Sums.paper`."""
    rows = sums[sums[:, INTERVAL] != NO_INTERVAL]
    intervals, context_counts = rows[:, INTERVAL], rows[:, CONTEXTS]
    ce = compute_mean_bits(rows[:, OBSERVED], context_counts)
    baseline_ce = compute_mean_bits(rows[:, EXPECTED], context_counts)
    return create_table(
        group=rows[:, GROUP],
        order=rows[:, ORDER],
        interval=np.where(intervals == START_INTERVAL, "*", intervals.astype(str)),
        contexts=context_counts,
        tokens=rows[:, TOKENS],
        ce=ce,
        baseline_ce=baseline_ce,
        benefit_bits=baseline_ce - ce,
        benefit_pct=compute_benefit_pct(ce, baseline_ce),
    )


def build_correlation_table(sums: IntArray) -> pa.Table:
    """Return Pearson's r between interval and benefit in bits, for each group and order."""
    records: list[dict[str, object]] = []
    for key, rows in _iterate_curves(sums):
        benefit_bits = compute_mean_bits(rows[:, EXPECTED] - rows[:, OBSERVED], rows[:, CONTEXTS])
        df = len(rows) - 2
        records.append({**key, "df": max(df, 0)})
        if df > 0 and np.ptp(benefit_bits):
            r = np.corrcoef(rows[:, INTERVAL], benefit_bits)[0, 1]
            t = r * np.sqrt(df / (1 - r * r)) if abs(r) < 1 else np.inf
            records[-1] |= {"r": r, "p": _compute_two_sided_p(t, df)}
    return pa.Table.from_pylist(records, _CORRELATION_SCHEMA)


def build_t_test_table(sums: IntArray) -> pa.Table:
    """Return Student's unpaired test of each pair of intervals' benefits over the sampled runs."""
    tables = [_T_TEST_SCHEMA.empty_table()]
    for key, rows in _iterate_curves(sums):
        benefits = compute_benefit_pct(rows[:, OBSERVED, None], rows[:, SAMPLED])
        run_count = benefits.shape[1]
        if run_count < 2 or len(rows) < 2:
            continue
        a, b = np.triu_indices(len(rows), 1)
        means, variances = benefits.mean(axis=1), (benefits - benefits[:, :1]).var(axis=1, ddof=1)
        t = divide_or_nan(means[a] - means[b], np.sqrt((variances[a] + variances[b]) / run_count))
        p = _compute_two_sided_p(t, 2 * run_count - 2)
        p_bonferroni = np.minimum(p * len(p), 1)
        directions = np.where(t > 0, "higher", "lower")
        tests = create_table(
            **{name: np.full(len(t), value) for name, value in key.items()},
            interval_a=rows[a, INTERVAL],
            interval_b=rows[b, INTERVAL],
            t=t,
            p=p,
            p_bonferroni=p_bonferroni,
            verdict=np.where(p_bonferroni < SIGNIFICANCE_LEVEL, directions, "not significant"),
        )
        tables.append(tests)
    return pa.concat_tables(tables)


def _iterate_curves(sums: IntArray) -> Iterator[tuple[dict[str, int], IntArray]]:
    """Yield the key and the rows by interval of each group and order, without `*`."""
    rows = sums[sums[:, INTERVAL] >= 0]
    _, starts = np.unique(rows[:, [GROUP, ORDER]], axis=0, return_index=True)
    for curve in np.split(rows, starts)[1:]:
        yield {"group": curve[0, GROUP], "order": curve[0, ORDER]}, curve


def _compute_two_sided_p(t: ArrayLike, df: int) -> FloatArray:
    return 2 * stdtr(df, -np.abs(t))
