"""Count the works that pass Voitalov's test, and the works that each law fits better."""

from collections.abc import Iterable
from statistics import NormalDist

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from notegram.array_types import FloatArray
from notegram.stages.zipf_schemas import POOL_KEYS

INPUT_COLUMNS = [*POOL_KEYS, "sample_key", "power_law", "better_fit", "mle_favoured"]
FAVOURED_COLUMNS = {
    "power_law": "power_law_favoured",
    "lognormal": "lognormal_favoured",
    "stretched_exponential": "stretched_favoured",
}
"""The column that counts each conclusive value of `mle_favoured`."""
LIKELIHOOD_COUNT_COLUMNS = ["compared", *FAVOURED_COLUMNS.values()]

_Z = NormalDist().inv_cdf(0.975)
# Every work has exactly one row for its real nGCA units.
_IS_TESTED_WORK = (
    pc.field("power_law").is_valid() & (pc.field("unit") == "ngca") & (pc.field("model") == "real")
)


def compute_pass_rates(measures: Iterable[pa.Table]) -> tuple[pa.Table, dict[str, float]]:
    """Return the counts and rates of each pool, and each kind's effective number of tested works.

    Args:
        measures: At least one table with `INPUT_COLUMNS`. Only one is in memory at a time.
    """
    totals: list[pa.Table] = []
    tested_works = []
    for table in measures:
        totals = [_sum_counts(pa.concat_tables([*totals, _to_indicators(table)]))]
        tested_works.append(table.filter(_IS_TESTED_WORK).select(["group", "kind", "sample_key"]))
    [table], tested = totals, pa.concat_tables(tested_works)
    sizes_by_group = compute_effective_sizes(tested, ["group", "kind"])
    keys = zip(table["group"].to_pylist(), table["kind"].to_pylist(), strict=True)
    effective_sizes = np.array([sizes_by_group.get(key, np.nan) for key in keys])
    counts = {name: table[name].to_numpy() for name in table.column_names[len(POOL_KEYS) :]}
    with np.errstate(invalid="ignore", divide="ignore"):
        low, high = compute_pass_interval(counts["passed"], counts["tested"], effective_sizes)
        rates = {
            "pass_rate": counts["passed"] / counts["tested"],
            "pass_low": low,
            "pass_high": high,
            "zipf_mandelbrot_share": counts["zipf_mandelbrot_better"] / counts["fitted"],
            "effective_tested": effective_sizes,
        }
    table = table.drop_columns(LIKELIHOOD_COUNT_COLUMNS)
    for name, values in (rates | {name: counts[name] for name in LIKELIHOOD_COUNT_COLUMNS}).items():
        table = table.append_column(name, pa.array(values, from_pandas=True))
    sizes_by_kind = compute_effective_sizes(tested, ["kind"])
    return table, {kind: size for (kind,), size in sizes_by_kind.items()}


def compute_effective_sizes(works: pa.Table, keys: list[str]) -> dict[tuple[str, ...], float]:
    """Return Kish's effective sample size for each distinct value of the `keys` of `works`.

    The m works that share a `sample_key` are duplicates, and count as one observation of weight m.
    The size is (Σm)² / Σm², which is the number of works if there are no duplicates.
    """
    blocks = works.group_by([*keys, "sample_key"], use_threads=False).aggregate([([], "count_all")])
    blocks = blocks.append_column("square", pc.power(blocks["count_all"], 2))
    sums = blocks.group_by(keys, use_threads=False).aggregate(
        [("count_all", "sum"), ("square", "sum")]
    )
    return {
        tuple(row[key] for key in keys): row["count_all_sum"] ** 2 / row["square_sum"]
        for row in sums.to_pylist()
    }


def compute_pass_interval(
    passed: ArrayLike, tested: ArrayLike, effective_size: ArrayLike
) -> tuple[FloatArray, FloatArray]:
    """Return the bounds of Wilson's 95% interval for the rate `passed / tested`.

    Unlike a bootstrap interval, it has a non-zero width when the rate is 0 or 1.

    Args:
        passed: The number of works that pass.
        tested: The number of tested works.
        effective_size: The equivalent number of independent works.
    """
    rate, trials = np.divide(passed, tested), np.asarray(effective_size)
    successes = passed * (trials / tested)
    margin = _Z * np.sqrt((successes * (trials - successes) / trials).clip(0) + _Z**2 / 4)
    low, high = ((successes + _Z**2 / 2 + sign * margin) / (trials + _Z**2) for sign in (-1, 1))
    return low.clip(0, rate), high.clip(rate, 1)


def _to_indicators(measures: pa.Table) -> pa.Table:
    outcome, better_fit = measures["power_law"], measures["better_fit"]
    flags = {
        "works": measures["unit"].is_valid(),
        "tested": outcome.is_valid(),
        "passed": pc.equal(outcome, "pass"),
        "failed": pc.equal(outcome, "fail"),
        "undetermined": pc.equal(outcome, "undetermined"),
        "fitted": better_fit.is_valid(),
        "zipf_mandelbrot_better": pc.equal(better_fit, "zipf_mandelbrot"),
        "compared": measures["mle_favoured"].is_valid(),
        **{name: pc.equal(measures["mle_favoured"], law) for law, name in FAVOURED_COLUMNS.items()},
    }
    indicators = {name: flag.fill_null(False).cast(pa.int64()) for name, flag in flags.items()}
    return pa.table({key: measures[key] for key in POOL_KEYS} | indicators)


def _sum_counts(table: pa.Table) -> pa.Table:
    names = table.column_names[len(POOL_KEYS) :]
    sums = table.group_by(POOL_KEYS, use_threads=False).aggregate([(name, "sum") for name in names])
    return sums.rename_columns({f"{name}_sum": name for name in names}).select(table.column_names)
