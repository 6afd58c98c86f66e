"""Entropy and benefit by order: Temperley and Chiu's Tables 1 and 2."""

from notegram.report import formatting, sampling
from notegram.report.entropy.measures import CROSS_WORK, PAPER
from notegram.report.formatting import format_fixed
from notegram.report.html import Columns, Table
from notegram.report.result_reader import Row, StoredResult, drop_null_rows, group_rows

type Curves = dict[str, list[Row]]
"""For each group or corpus, its rows of the `entropy` table, from order 0."""

ORDER_COLUMN: Columns = {"Order": lambda row: str(row["order"])}
MAX_QUOTED_ORDER = 4
"""The highest order in the paper, and in findings."""

_FIRST_PUBLISHED_ORDERS = {"ce": 0, "baseline_ce": 1, "benefit_pct": 1}
_MISSING_GROUP = "(none)"
_TOKEN_NOUNS = {"text": "letter", "tokens": "token"}


def read_curves(result: StoredResult) -> Curves:
    """Return the curves of `result`: first the groups in `--show`, then by descending size."""
    curves = group_rows(result.read_rows("entropy"), "group")
    token_counts = {group: rows[0]["tokens"] for group, rows in curves.items()}
    return {group: curves[group] for group in sampling.rank_groups(token_counts, result.show)}


def has_trend(result: StoredResult) -> bool:
    """Return whether the groups of `result` are the values of a numeric `--by`."""
    return result.has_table("trend")


def has_cross_work(curve: list[Row]) -> bool:
    """Return whether `curve` has the cross-work columns, which results of format 1 lack."""
    return CROSS_WORK.name in curve[0]


def select_curves(result: StoredResult, curves: Curves, max_count: int) -> tuple[Curves, str]:
    """Return the first `max_count` of `curves` in display order, and a note on any others.

    Numeric groups are sorted by value, without the group of works that have no value.
    """
    names = list(curves)
    selected = names[:max_count]
    if has_trend(result) and (numeric_names := [name for name in names if name != _MISSING_GROUP]):
        names, selected = numeric_names, sorted(numeric_names[:max_count], key=float)
    omission = sampling.describe_shown_groups(max_count, len(names))
    return {name: curves[name] for name in selected}, omission


def get_token_noun(result: StoredResult) -> str:
    """Return what one token of `result` is: a note, a letter or a token."""
    return _TOKEN_NOUNS.get(result.record["kinds"][0], "note")


def get_published_value(result: StoredResult, column: str, order: int) -> float | None:
    """Return the study file's published value of `column` at `order`, if it gives one."""
    values = result.published.get(column, [])
    return dict(enumerate(values, _FIRST_PUBLISHED_ORDERS[column])).get(order)


def build_order_table(result: StoredResult, curve: list[Row]) -> Table:
    """Tabulate one group's `curve`."""
    run_count = result.settings["runs"]
    caption = formatting.join_sentences(
        "Entropy in bits at each order. The baseline is the exact mean over all shuffles.",
        f"Beside it is the mean of {run_count} sampled ones, as in the paper." if run_count else "",
        "A 95% interval shows how much the benefit would vary among corpora of this size."
        if drop_null_rows(curve, "benefit_low")
        else "",
    )
    values: Columns = {
        "CE": lambda row: format_fixed(row["ce"], 3),
        "Baseline": lambda row: format_fixed(row["baseline_ce"], 3),
        "Sampled": lambda row: format_fixed(row["sampled_ce"], 3),
        "Benefit, %": lambda row: PAPER.get_benefit(row).format_cell(),
        "Cross-work benefit, %": lambda row: CROSS_WORK.get_benefit(row).format_cell(),
        "Contexts": lambda row: formatting.format_integer(row["contexts"]),
    }
    return Table.from_rows(caption, curve, ORDER_COLUMN, values)


def build_published_table(result: StoredResult, curve: list[Row]) -> Table | None:
    """Tabulate `curve` beside the published values of `result`, if it has any."""
    if not (published := result.published):
        return None

    def get_column_pair(header: str, column: str, digits: int) -> Columns:
        def format_published(row: Row) -> str:
            return format_fixed(get_published_value(result, column, row["order"]), digits)

        columns = {
            header: lambda row: format_fixed(row[column], digits),
            f"{header}, published": format_published,
        }
        return columns if published[column] else {}

    sizes = [
        f"{published[column]:,} {noun} there and {curve[0][column]:,} here"
        for column, noun in (("works", "works"), ("tokens", f"{get_token_noun(result)}s"))
        if published[column]
    ]
    caption = "; ".join([f"Beside the published values ({published['citation']})", *sizes]) + "."
    values = {
        **get_column_pair("CE", "ce", 3),
        **get_column_pair("Baseline", "baseline_ce", 3),
        **get_column_pair("Benefit %", "benefit_pct", 1),
    }
    return Table.from_rows(caption, curve, ORDER_COLUMN, values)
