"""The Zipf results that the report needs for one kind of work, read with bounded memory."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from notegram.report import formatting, sampling
from notegram.report.result_reader import Row, StoredResult, drop_null_rows, group_rows
from notegram.report.works import KIND_NOUNS, WorkSample, format_work_name
from notegram.report.zipf.unit_rows import (
    ESTIMATOR_NAMES,
    KEY_COLUMNS,
    SIZE_NOUNS,
    UNITS_BY_KIND,
    CurveSet,
    drop_shuffled,
    filter_by_unit,
    has_invalid_heaps_slope,
    sort_by_unit,
)
from notegram.stages.pass_rates import LIKELIHOOD_COUNT_COLUMNS, compute_pass_interval
from notegram.stages.zipf_schemas import LIKELIHOOD_SCHEMA
from notegram.storage import parquet

_SUMMARY_COLUMNS = [
    *KEY_COLUMNS,
    *("z", "rz", "heaps_nu", "better_fit", "power_law", "pass_share", *ESTIMATOR_NAMES),
]
_CURVE_COLUMNS = [
    *_SUMMARY_COLUMNS,
    *("tokens", "types", "z_se", "rz_se", "zm_f1", "xi", "xi_se", "r0", "r0_se", "se_f1"),
    *("spectrum", "lengths"),
]
_COUNT_COLUMNS = ["works", "tested", "passed", "undetermined", "fitted", "zipf_mandelbrot_better"]


@dataclass(frozen=True)
class RunStatistics:
    """The outcomes of repeated tail tests over all tested works, by (unit, model)."""

    pass_share_sums: Counter[tuple[str, str]] = field(default_factory=Counter)
    unstable_counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The number of works that pass in some runs but not in all."""

    def add_rows(self, tested: pa.Table) -> None:
        for row in tested.select(["unit", "model", "pass_share"]).to_pylist():
            self.pass_share_sums[row["unit"], row["model"]] += row["pass_share"]
            self.unstable_counts[row["unit"], row["model"]] += 0 < row["pass_share"] < 1

    def get_columns(self, total: Row) -> Row:
        """Return `run_pass_pct` and `unstable_count` for the unit and model of `total`."""
        key, tested_count = (total["unit"], total["model"]), total["tested"]
        if not tested_count:
            return dict.fromkeys(["run_pass_pct", "unstable_count"])
        return {
            "run_pass_pct": 100 * self.pass_share_sums[key] / tested_count,
            "unstable_count": self.unstable_counts[key],
        }


@dataclass(frozen=True)
class KindResults:
    result: StoredResult
    kind: str
    figure_prefix: str
    works: WorkSample
    rows_by_group: dict[str, list[Row]]
    """The rows of `read_pool_rows`, with the groups in display order."""
    rows_by_work: dict[int, list[Row]]
    """The rows of each listed work, by `work_id`."""
    tested_rows: list[Row]
    """A separate sample of the tested works, which may be a small fraction of the corpus."""
    run_statistics: RunStatistics
    plotted_works: list[CurveSet]
    plotted_pools: list[CurveSet]

    @classmethod
    def from_result(cls, result: StoredResult, kind: str) -> Self:
        """Read the rows of `result` for the works of one `kind`."""
        prefix = f"{kind}-" if len(result.record["kinds"]) > 1 else ""
        works = WorkSample.from_result(result, kind)
        rows_by_group = _group_pool_rows(result, kind)
        plotted_works = [
            _read_work_curves(result, work, f"{prefix}work-{number}-")
            for number, work in enumerate(_choose_plotted_works(result, works), 1)
        ]
        pool_columns = ["group", *_get_curve_columns(result), "commonest"]
        pools = parquet.read_table(result.get_uri("pooled.parquet"), pool_columns)
        pools = pools.filter(pc.equal(pools["kind"], kind))
        plotted_pools = [
            _get_pool_curves(pools, group, prefix + (f"group-{n}-" if result.by else "pooled-"))
            for n, group in enumerate(list(rows_by_group)[: sampling.MAX_DETAILED_GROUPS], 1)
        ]
        scanned = _scan_measures(result, kind, works.listed_works)
        return cls(
            result, kind, prefix, works, rows_by_group, *scanned, plotted_works, plotted_pools
        )

    @property
    def noun(self) -> str:
        return KIND_NOUNS[self.kind]

    @property
    def min_size_text(self) -> str:
        """The setting `min_notes` with its unit, as in "5,000 notes"."""
        return formatting.format_count(self.result.settings["min_notes"], SIZE_NOUNS[self.kind])

    @property
    def run_count(self) -> int:
        return self.result.settings["tail_runs"]

    @property
    def has_null_model(self) -> bool:
        return self.real_totals != self.totals

    @cached_property
    def sample_rows(self) -> list[Row]:
        """The rows of the random sample of works."""
        work_ids = (work["work_id"] for work in self.works.random_works)
        return [row for work_id in work_ids for row in self.rows_by_work[work_id]]

    @cached_property
    def totals(self) -> list[Row]:
        """For each unit and model, the counts and rates over all groups."""
        rows_by_unit = zip(*self.rows_by_group.values(), strict=True)
        effective_size = self.result.record.get("effective_tested", {}).get(self.kind)
        totals = [_sum_groups(rows, effective_size) for rows in rows_by_unit]
        return [total | self.run_statistics.get_columns(total) for total in totals]

    @property
    def real_totals(self) -> list[Row]:
        return drop_shuffled(self.totals)

    @property
    def tested_pool_rows(self) -> dict[str, list[Row]]:
        """The real rows of each group whose pool reaches `min_notes`."""
        groups = self.rows_by_group.items()
        return {group: drop_shuffled(rows) for group, rows in groups if rows[0]["power_law"]}

    def compute_median(self, key: Row, column: str) -> float | None:
        """Return the median of `column` over the sampled works, for the unit and model of `key`."""
        rows = drop_null_rows(filter_by_unit(self.sample_rows, key), column)
        if column == "heaps_nu":
            rows = [row for row in rows if not has_invalid_heaps_slope(row)]
        return median(row[column] for row in rows) if rows else None

    def get_published(self, key: Row, name: str) -> float | None:
        """Return the study file's published value `name` for the unit of `key`, if any."""
        values = self.result.published.get(key["unit"]) if key["model"] == "real" else None
        return values[name] if values else None


def read_pool_rows(result: StoredResult) -> list[Row]:
    """Return each row of the table `shares`, joined with its row of the table `pooled`."""
    pairs = zip(result.read_rows("pooled"), result.read_rows("shares"), strict=True)
    return [pool | counts for pool, counts in pairs]  # both tables have the same order


def _group_pool_rows(result: StoredResult, kind: str) -> dict[str, list[Row]]:
    groups = group_rows((row for row in read_pool_rows(result) if row["kind"] == kind), "group")
    token_counts = {group: rows[0]["tokens"] for group, rows in groups.items()}
    ranked_groups = sampling.rank_groups(token_counts, result.show)
    return {group: sort_by_unit(groups[group]) for group in ranked_groups}


def _sum_groups(rows: tuple[Row, ...], effective_size: float | None) -> Row:
    """Sum the counts of `rows`. Format 1 lacks `effective_size` and the likelihood counts."""
    total = {name: rows[0][name] for name in KEY_COLUMNS}
    for name in _COUNT_COLUMNS + LIKELIHOOD_COUNT_COLUMNS:
        total[name] = sum(row.get(name, 0) for row in rows)
    total |= dict.fromkeys(["pass_rate", "pass_low", "pass_high", "zipf_mandelbrot_share"])
    total["effective_tested"] = effective_size or total["tested"]
    if tested_count := total["tested"]:
        low, high = compute_pass_interval(total["passed"], tested_count, total["effective_tested"])
        total |= {"pass_rate": total["passed"] / tested_count, "pass_low": low, "pass_high": high}
    if total["fitted"]:
        total["zipf_mandelbrot_share"] = total["zipf_mandelbrot_better"] / total["fitted"]
    return total


def _scan_measures(
    result: StoredResult, kind: str, listed_works: list[Row]
) -> tuple[dict[int, list[Row]], list[Row], RunStatistics]:
    """Return `rows_by_work`, `tested_rows` and `run_statistics`, in one pass over `measures/`."""
    listed_ids, listed_rows = pa.array([work["work_id"] for work in listed_works]), []
    run_statistics = RunStatistics()
    max_row_count = sampling.MAX_LISTED_WORKS * len(UNITS_BY_KIND[kind])
    tested_sample = sampling.TopRows(max_row_count, "work_id", "unit")
    for part in result.read_parts("measures", ["work_id", *_SUMMARY_COLUMNS]):
        listed_rows += part.filter(pc.is_in(part["work_id"], listed_ids)).to_pylist()
        tested = part.filter(pc.and_(pc.equal(part["kind"], kind), part["power_law"].is_valid()))
        tested_sample.add_rows(tested.filter(pc.equal(tested["model"], "real")))
        run_statistics.add_rows(tested)
    return group_rows(listed_rows, "work_id"), tested_sample.get_rows(), run_statistics


def _choose_plotted_works(result: StoredResult, works: WorkSample) -> list[Row]:
    """Return the `--show` matches, or else the longest work and the next longest tested ones."""
    longest, *others = works.longest_works
    tested = [work for work in others if work["tokens"] >= result.settings["min_notes"]]
    return works.requested_works or [longest, *tested]


def _get_curve_columns(result: StoredResult) -> list[str]:
    has_likelihoods = "effective_tested" in result.record  # both are absent from format 1
    return _CURVE_COLUMNS + (LIKELIHOOD_SCHEMA.names if has_likelihoods else [])


def _read_work_curves(result: StoredResult, work: Row, figure_prefix: str) -> CurveSet:
    rows = result.read_work_rows(
        "measures", work, [*_get_curve_columns(result), "heaps"]
    ).to_pylist()
    return CurveSet(format_work_name(work), figure_prefix, sort_by_unit(rows))


def _get_pool_curves(pools: pa.Table, group: str, figure_prefix: str) -> CurveSet:
    rows = pools.filter(pc.equal(pools["group"], group)).to_pylist()
    return CurveSet(formatting.truncate_middle(group), figure_prefix, sort_by_unit(rows))
