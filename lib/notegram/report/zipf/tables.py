"""The tables of fits and test outcomes in the Zipf chapter."""

from collections.abc import Callable
from functools import partial

from notegram.algorithms.zipf_thresholds import MIN_TYPE_COUNT
from notegram.report import formatting, works
from notegram.report.formatting import format_fraction, format_integer, format_significant
from notegram.report.html import Block, Columns, Table
from notegram.report.result_reader import Row, drop_null_rows
from notegram.report.zipf.kind_results import KindResults
from notegram.report.zipf.unit_rows import (
    ESTIMATOR_NAMES,
    SIZE_NOUNS,
    CurveSet,
    filter_by_unit,
    format_unit,
    format_unit_label,
    has_invalid_heaps_slope,
)

_PARAMETER_HEADERS = {"z": "z", "rz": "rz", "xi": "ξ", "r0": "r₀"}
_LAW_ABBREVIATIONS = {"zipf_mandelbrot": "ZM", "stretched_exponential": "SE", None: ""}


def format_pass_interval(row: Row) -> str:
    """Format the 95% interval of the pass rate of `row` in percent, or "" if it has none."""
    if row["pass_low"] is None:
        return ""
    return formatting.format_range(100 * row["pass_low"], 100 * row["pass_high"], 0)


UNIT_COLUMN: Columns = {"Unit": format_unit_label}
OUTCOME_COLUMNS: Columns = {
    "ZM fits better": lambda row: format_fraction(row["zipf_mandelbrot_better"], row["fitted"]),
    "Pass the test": lambda row: format_fraction(row["passed"], row["tested"]),
    "95% interval, %": format_pass_interval,
    "Undetermined": lambda row: format_integer(row["undetermined"] or None),
}


def build_outcome_table(results: KindResults) -> Table:
    """Return the counts of fitted, tested and passing works for each unit."""
    caption = (
        f"The outcomes for the individual {results.noun}s. Those with at least {MIN_TYPE_COUNT}"
        f" types are fitted, and those with at least {results.min_size_text} are tested."
    )
    values: dict[str, Callable[[Row], str]] = {
        "Fitted": lambda row: format_integer(row["fitted"]),
        "Tested": lambda row: format_integer(row["tested"]),
        **OUTCOME_COLUMNS,
        "Published, %": lambda row: format_integer(results.get_published(row, "pass_pct")),
    }
    if results.run_count > 1:
        caption += (
            f" The test ran {results.run_count} times. The outcomes are those of the first run;"
            f" a {results.noun} is unstable if it passes in some runs but not in all."
        )
        values["Pass over all runs, %"] = lambda row: format_integer(row["run_pass_pct"])
        values["Unstable"] = lambda row: format_integer(row["unstable_count"])
    return Table.from_rows(caption, results.totals, UNIT_COLUMN, values)


def build_fit_table(curve_set: CurveSet) -> Table:
    """Return the fitted parameters and the test outcome for each unit of one work or pool."""

    def format_parameter(name: str, row: Row) -> str:
        return formatting.format_with_error(row[name], row[f"{name}_se"])

    values: Columns = {
        "Tokens": lambda row: format_integer(row["tokens"]),
        "Types": lambda row: format_integer(row["types"]),
        **{header: partial(format_parameter, name) for name, header in _PARAMETER_HEADERS.items()},
        "Better fit": _format_better_fit,
        "Test": _format_test_outcome,
    }
    fitted_rows = drop_null_rows(curve_set.rows, "z")
    is_degenerate = any(row["xi"] is None for row in fitted_rows)
    gammas = list(map(_format_gammas, drop_null_rows(curve_set.real_rows, "power_law")))
    caption = formatting.join_sentences(
        "The fits, with standard errors." if fitted_rows else "Tokens and types.",
        "Where ξ is empty, the stretched exponential is degenerate." if is_degenerate else "",
        f"γ (Hill / moments / kernel) is {formatting.format_list(gammas)}." if gammas else "",
    )
    return Table.from_rows(caption, curve_set.rows, UNIT_COLUMN, values)


def build_published_table(results: KindResults) -> Block:
    """Return the computed parameters beside those from the study file, if it gives any."""

    def format_published(name: str, row: Row) -> str:
        value = results.get_published(row, name)
        return "" if value is None else f"{value:g}"

    if not any(format_published(n, row) for n in _PARAMETER_HEADERS for row in results.totals):
        return None
    source, citation = (results.result.published[key] for key in ("source", "citation"))
    if source and not results.works.matches[source].total_row_count:
        return f"The published fits are for “{source}”, which matches no {results.noun}."
    curve_set = (results.plotted_works if source else results.plotted_pools)[0]
    values: dict[str, Callable[[Row], str]] = {}
    for name, header in _PARAMETER_HEADERS.items():
        values[header] = partial(_format_column, name)
        values[f"{header}, published"] = partial(format_published, name)
    title = curve_set.title or f"all the {results.noun}s pooled"
    caption = f"The fits for {title}, beside the published ones ({citation})."
    return Table.from_rows(caption, curve_set.real_rows, UNIT_COLUMN, values)


def build_median_table(results: KindResults) -> Table:
    """Return the median exponents of the sampled works for each unit."""

    def format_median(column: str, row: Row) -> str:
        return format_significant(results.compute_median(row, column))

    def format_inverse_z(row: Row) -> str:
        z = results.compute_median(row, "z")
        return format_significant(1 / z) if z else ""

    def count_invalid_slopes(row: Row) -> str:
        rows = filter_by_unit(results.sample_rows, row)
        return format_integer(sum(map(has_invalid_heaps_slope, rows)) or None)

    values: Columns = {
        "z": partial(format_median, "z"),
        "rz": partial(format_median, "rz"),
        "1/z": format_inverse_z,
        "Heaps' ν": partial(format_median, "heaps_nu"),
        "Slopes above 1, excluded from ν": count_invalid_slopes,
    }
    caption = formatting.join_sentences(
        f"Medians over the fitted {results.noun}s.", results.works.describe_sample()
    )
    return Table.from_rows(caption, results.totals, UNIT_COLUMN, values)


def build_works_table(results: KindResults) -> Table:
    """Return the exponent, the better fit and the test outcome of each listed work and unit."""

    def format_cell(key: Row, format_row: Callable[[Row], str], work: Row) -> str:
        [row] = filter_by_unit(results.rows_by_work[work["work_id"]], key)
        return format_row(row)

    unit_columns: Columns = {
        "z": partial(_format_column, "z"),
        "better fit": _format_better_fit,
        "test": _format_test_outcome,
    }
    size_header = f"{SIZE_NOUNS[results.kind].capitalize()}s"
    values = {size_header: lambda work: format_integer(work["tokens"])}
    for key in results.real_totals:
        for header, format_row in unit_columns.items():
            values[f"{format_unit_label(key)}: {header}"] = partial(format_cell, key, format_row)
    return results.works.build_table({**values, **works.DETAIL_COLUMNS}, "fits.csv")


def _format_column(name: str, row: Row) -> str:
    return format_significant(row[name])


def _format_better_fit(row: Row) -> str:
    return _LAW_ABBREVIATIONS[row["better_fit"]]


def _format_gammas(row: Row) -> str:
    gammas = (formatting.format_fixed(row[column], 2) or "none" for column in ESTIMATOR_NAMES)
    return f"{' / '.join(gammas)} for {format_unit(row)}"


def _format_test_outcome(row: Row) -> str:
    """Format the outcome, with the share of passing runs if the runs disagree."""
    if row["pass_share"] in (None, 0, 1):
        return row["power_law"] or ""
    return f"{row['power_law']} ({row['pass_share']:.0%} of runs pass)"
