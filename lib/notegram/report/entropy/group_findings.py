"""The findings about groups. Only the cross-work benefit at matched size shows a difference."""

from collections import Counter
from collections.abc import Iterator

from notegram.algorithms.benefit import SIGNIFICANCE_LEVEL
from notegram.report import works
from notegram.report.entropy import findings, orders
from notegram.report.entropy.differences import Differences
from notegram.report.entropy.intervals import IntervalResults
from notegram.report.entropy.matched import MatchedBenefits, format_slope, get_slope
from notegram.report.entropy.measures import CROSS_WORK, PAPER, has_disagreement
from notegram.report.entropy.orders import MAX_QUOTED_ORDER
from notegram.report.formatting import format_count, format_fixed, join_sentences, truncate_middle
from notegram.report.result_reader import Row, StoredResult, drop_null_rows, group_rows

_DISAGREEMENT = "The paper's measure disagrees: it gives {}."
_TREND_VERBS = {1: "rises", 0: "shows no clear trend", -1: "falls"}


def describe_groups(
    result: StoredResult, curves: orders.Curves, differences: Differences, matched: MatchedBenefits
) -> list[str]:
    """Return the findings that compare the groups of `result`.

    Args:
        result: A result with `--by`.
        curves: All its groups.
        differences: The pairs of the groups that the report shows.
        matched: Those groups at one size; for a numeric `--by`, all groups with a value.
    """
    first_curve, used_works = next(iter(curves.values())), works.describe_used_works(result)
    opening = f"By {result.by}, {used_works} make {format_count(len(curves), 'group')}."
    if not orders.has_cross_work(first_curve):
        return [opening, findings.FORMAT_1_NOTICE]
    if len(curves) == 1:
        return [opening, *findings.describe_benefits(first_curve, orders.get_token_noun(result))]
    quoted_orders = range(1, min(len(first_curve) - 1, MAX_QUOTED_ORDER) + 1)
    if len(curves) == 2:
        sentences = [_describe_pair(differences.pairs[0][order]) for order in quoted_orders]
    elif orders.has_trend(result):
        sentences = [*_describe_trends(result, len(curves))]
    else:
        sentences = [_describe_order(differences, matched, order) for order in quoted_orders]
        if any(sentences):
            sentences.append("About 1 pair in 20 would exclude zero by chance.")
        if len(differences.groups) < len(curves):
            opening += (
                f" The comparisons below are among {len(differences.groups)} of them, the largest"
                " or those named with --show."
            )
    if not any(sentences):
        sentences = ["At matched size, too few works remain to say whether the groups differ."]
    return [opening, *sentences]


def _describe_pair(row: Row) -> str:
    paper, cross_work = PAPER.get_difference(row), CROSS_WORK.get_difference(row)
    if cross_work.sign is None:
        return ""
    return join_sentences(
        f"At order {row['order']} and matched size, the cross-work benefit of",
        f"{truncate_middle(row['group_a'])} minus that of {truncate_middle(row['group_b'])} is",
        f"{cross_work.format_clause()}, which is {'a' if cross_work.sign else 'no'} clear",
        "difference.",
        _DISAGREEMENT.format(paper.format_clause()) if has_disagreement(paper, cross_work) else "",
    )


def _describe_order(differences: Differences, matched: MatchedBenefits, order: int) -> str:
    rows = [pair[order] for pair in differences.pairs]
    intervals = [(PAPER.get_difference(row), CROSS_WORK.get_difference(row)) for row in rows]
    if not (signs := [interval.sign for _, interval in intervals if interval.sign is not None]):
        return ""
    sentences = [
        f"At order {order} and matched size, the 95% interval of the difference in cross-work"
        f" benefit excludes zero for {sum(map(abs, signs)):,} of {format_count(len(signs), 'pair')}"
        " with enough works."
    ]
    if disagreement_count := sum(has_disagreement(*pair) for pair in intervals):
        sentences.append(
            f"The paper's measure disagrees on {format_count(disagreement_count, 'pair')}."
        )
    if len(rows := matched.get_rows(CROSS_WORK, order)) > 1:
        extremes = format_extremes({row["group"]: row["benefit"] for row in rows})
        sentences.append(
            f"On samples of about {rows[0]['size']:,} cross-work tokens from {len(rows)} groups,"
            f" the cross-work benefit runs {extremes}."
        )
    return join_sentences(*sentences)


def format_extremes(benefits: dict[str, float]) -> str:
    """Format the lowest and the highest of `benefits`, as in "from 1.0% (a) to 2.0% (b)"."""
    low, *_, high = sorted(benefits, key=benefits.__getitem__)
    items = (
        f"{format_fixed(benefits[name], 1)}% ({truncate_middle(name)})" for name in (low, high)
    )
    return "from {} to {}".format(*items)


def _describe_trends(result: StoredResult, group_count: int) -> Iterator[str]:
    rows = {(row["measure"], row["order"]): row for row in result.read_rows("trend")}
    has_omissions = False
    for order in range(1, MAX_QUOTED_ORDER + 1):
        row = rows.get((CROSS_WORK.name, order))
        if row is None or (sign := get_slope(row).sign) is None:
            continue
        paper_row, has_omissions = (
            rows[PAPER.name, order],
            has_omissions or row["groups"] < group_count,
        )
        yield join_sentences(
            f"At order {order}, over {row['groups']:,} groups at matched size, the cross-work",
            f"benefit {_TREND_VERBS[sign]} with {result.by}: the slope, with its 95% interval, is",
            f"{format_slope(row)} points per unit.",
            _DISAGREEMENT.format(format_slope(paper_row))
            if has_disagreement(get_slope(paper_row), get_slope(row))
            else "",
        )
    if has_omissions:
        yield (
            "A trend leaves out a group that has no value, is smaller than the matched size, or has"
            " too few works at that size."
        )


def describe_intervals(result: StoredResult, groups: list[IntervalResults]) -> Iterator[str]:
    """Say how the benefit depends on the first interval, in `groups` and over all of `result`."""
    for intervals in groups:
        if sentences := findings.describe_first_intervals(intervals):
            yield f"Group {truncate_middle(intervals.group)}, by the paper's measure. {sentences}"
    correlations = drop_null_rows(result.read_rows("correlations"), "r")
    for order, rows in group_rows(correlations, "order").items():
        if 2 < order <= MAX_QUOTED_ORDER and len(rows) > len(groups):
            counts = Counter(row["r"] > 0 for row in rows if row["p"] < SIGNIFICANCE_LEVEL)
            yield (
                f"At order {order} the paper's benefit rises with the size of the first interval in"
                f" {counts[True]:,} of {len(rows):,} groups, and falls in {counts[False]:,}"
                f" (p < {SIGNIFICANCE_LEVEL}, not corrected for the number of groups)."
            )
