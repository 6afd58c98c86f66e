"""What `notegram entropy` prints in the terminal."""

from functools import partial

from notegram.report import sampling
from notegram.report.entropy import findings, orders
from notegram.report.entropy.differences import MISSING_VALUE_NOTE, NOT_AVAILABLE, Differences
from notegram.report.entropy.matched import build_trend_table
from notegram.report.entropy.measures import MEASURES, Measure, has_disagreement
from notegram.report.formatting import format_fixed, format_integer, join_sentences
from notegram.report.html import Columns, Table
from notegram.report.result_reader import Row, StoredResult

_MAX_ROW_COUNT = 40


def build_summary(result: StoredResult) -> list[str | Table]:
    """Return the benefits of the largest groups of `result`, and their matched-size comparison."""
    curves = orders.read_curves(result)
    summary: list[str | Table] = [_build_order_table(result, curves)]
    if len(curves) == 1:
        summary.append(findings.describe_disagreement(*curves.values()))
    else:
        summary += _compare_groups(result, curves)
    if orders.has_trend(result):
        summary.append(build_trend_table(result))
    return list(filter(None, summary))


def _build_order_table(result: StoredResult, curves: orders.Curves) -> Table:
    def format_benefit(measure: Measure, row: Row) -> str:
        return measure.get_benefit(row).format_cell()

    max_group_count = _MAX_ROW_COUNT // (result.settings["max_order"] + 1)
    shown_curves, omission = orders.select_curves(result, curves, max_group_count)
    values: Columns = {
        **orders.ORDER_COLUMN,
        "Tokens": lambda row: format_integer(row["tokens"]),
        "CE": lambda row: format_fixed(row["ce"], 3),
        # With a column of groups, the baseline does not fit in 80 characters.
        "Shuffled": lambda row: "" if result.by else format_fixed(row["baseline_ce"], 3),
        **{measure.label: partial(format_benefit, measure) for measure in MEASURES},
    }
    caption = join_sentences("Entropy in bits, and benefit in % with its 95% interval.", omission)
    rows = (row for curve in shown_curves.values() for row in curve)
    return Table.from_rows(caption, rows, {"Group": lambda row: row["group"]}, values)


def _compare_groups(result: StoredResult, curves: orders.Curves) -> list[str | Table]:
    def format_difference(measure: Measure, row: Row) -> str:
        return measure.get_difference(row).format_cell() or NOT_AVAILABLE

    def is_disputed(row: Row) -> bool:
        return has_disagreement(*(measure.get_difference(row) for measure in MEASURES))

    pairs = Differences.from_result(result, list(curves)[: sampling.MAX_COMPARED_GROUPS]).pairs
    pairs = pairs[: _MAX_ROW_COUNT // result.settings["max_order"]]
    rows = [row for pair in pairs for row in pair.values()]
    values: Columns = {
        **orders.ORDER_COLUMN,
        **{measure.label: partial(format_difference, measure) for measure in MEASURES},
        "Note": lambda row: "disagree" if is_disputed(row) else "",
    }
    is_complete = len(pairs) == len(curves) * (len(curves) - 1) // 2
    caption = join_sentences(
        "Differences at matched size, in points.",
        "" if is_complete else "Shown: pairs of the largest groups; see differences.csv.",
    )
    labels: Columns = {"Groups": lambda row: f"{row['group_a']} − {row['group_b']}"}
    has_gaps = any(m.get_difference(row).sign is None for row in rows for m in MEASURES)
    return [
        Table.from_rows(caption, rows, labels, values),
        MISSING_VALUE_NOTE if has_gaps else "",
        "Where the measures disagree, rely on the cross-work benefit: repeats do not inflate it."
        if any(map(is_disputed, rows))
        else "",
    ]
