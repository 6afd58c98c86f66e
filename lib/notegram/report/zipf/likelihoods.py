"""The report's tables and finding on the maximum-likelihood fits and Vuong's test."""

from notegram.algorithms.zipf_thresholds import SIGNIFICANCE_LEVEL
from notegram.report.formatting import (
    format_count,
    format_fixed,
    format_fraction,
    format_integer,
    format_list,
    format_p_value,
)
from notegram.report.html import Columns, Table
from notegram.report.result_reader import Row, group_rows
from notegram.report.zipf.kind_results import KindResults
from notegram.report.zipf.tables import UNIT_COLUMN
from notegram.report.zipf.unit_rows import CurveSet, format_unit
from notegram.stages.pass_rates import FAVOURED_COLUMNS

_DISTRIBUTION_NAMES = {
    "power_law": "the power law",
    "lognormal": "the log-normal",
    "stretched_exponential": "the stretched exponential",
    "inconclusive": "none of them",
}
_TEST_NAME = f"Vuong's test (p < {SIGNIFICANCE_LEVEL})"
_METHOD = (
    "a power law, a log-normal and a stretched exponential, fitted to the tail of the frequencies"
    " by maximum likelihood"
)


def build_count_table(results: KindResults) -> Table:
    """Return the number of works in which Vuong's test favours each distribution, by unit."""
    values: Columns = {
        "Power law": lambda row: format_fraction(row["power_law_favoured"], row["compared"]),
        "Log-normal": lambda row: format_fraction(row["lognormal_favoured"], row["compared"]),
        "Stretched exponential": lambda row: format_fraction(
            row["stretched_favoured"], row["compared"]
        ),
        "Inconclusive": lambda row: format_fraction(_count_inconclusive(row), row["compared"]),
    }
    caption = (
        f"The tested {results.noun}s in which {_TEST_NAME} favours each of {_METHOD}. Both"
        " alternatives can approximate a power law, so a true power law is usually inconclusive."
    )
    rows = [row for row in results.totals if row["compared"]]
    return Table.from_rows(caption, rows, UNIT_COLUMN, values)


def build_fit_table(curve_set: CurveSet) -> Table:
    """Return the tail, the exponent and both likelihood ratios for each unit of a work or pool."""
    values: Columns = {
        "Tail from f": lambda row: format_integer(row["mle_xmin"]),
        "Types in tail": lambda row: format_integer(row["mle_types"]),
        "α": lambda row: format_fixed(row["mle_alpha"], 2),
        "R, log-normal": lambda row: format_fixed(row["lognormal_llr"], 1),
        "p, log-normal": lambda row: format_p_value(row["lognormal_p"]),
        "R, stretched": lambda row: format_fixed(row["stretched_llr"], 1),
        "p, stretched": lambda row: format_p_value(row["stretched_p"]),
        "Favoured": lambda row: row["mle_favoured"].replace("_", " "),
    }
    caption = (
        f"Vuong's test of {_METHOD}. α is the power law's exponent, and R is its log-likelihood"
        " minus the alternative's, so a negative R favours the alternative."
    )
    return Table.from_rows(caption, _get_compared_rows(curve_set.rows), UNIT_COLUMN, values)


def describe_likelihood_ratios(results: KindResults) -> str:
    """Return the finding for the tested works or, if there are none, for the only pool."""
    totals = [row for row in results.real_totals if row["compared"]]
    if totals and results.works.total_count > 1:
        clauses = (
            f"in {row['lognormal_favoured'] + row['stretched_favoured']:,} of"
            f" {format_count(row['compared'], results.noun)} for {format_unit(row)}"
            for row in totals
        )
        return (
            "Fitted by maximum likelihood, a log-normal or a stretched exponential describes the"
            f" tail significantly better than a power law {format_list(clauses)}, by {_TEST_NAME}."
        )
    if len(results.rows_by_group) > 1:
        return ""
    is_single = results.works.total_count == 1
    [curve_set, *_] = results.plotted_works if is_single else results.plotted_pools
    outcomes = [
        f"{_DISTRIBUTION_NAMES[name]} for {format_list(map(format_unit, rows))}"
        for name, rows in group_rows(
            _get_compared_rows(curve_set.real_rows), "mle_favoured"
        ).items()
    ]
    if not outcomes:
        return ""
    scope = "" if is_single else f" of the pooled {results.noun}s"
    return (
        "Of a power law, a log-normal and a stretched exponential fitted by maximum likelihood to"
        f" the tail{scope}, {_TEST_NAME} favours {', and '.join(outcomes)}."
    )


def _get_compared_rows(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row.get("mle_favoured")]  # format 1 lacks the column


def _count_inconclusive(row: Row) -> int:
    return row["compared"] - sum(row[name] for name in FAVOURED_COLUMNS.values())
