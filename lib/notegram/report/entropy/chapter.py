"""The chapter on conditional entropy and predictive benefit."""

from notegram.report import formatting, sampling, works
from notegram.report.entropy import figures, findings, group_findings, groups, orders
from notegram.report.entropy.differences import Differences
from notegram.report.entropy.intervals import IntervalResults
from notegram.report.entropy.matched import MatchedBenefits, build_trend_table
from notegram.report.html import Block, Chapter, Section
from notegram.report.melody import build_melody_section
from notegram.report.result_reader import StoredResult

TITLE = "Predictive benefit"

_MAX_PLOTTED_ORDER = 10
_METHOD = (
    "Conditional entropy (CE) is how uncertain the next {noun} is, in bits, given the n before"
    " it; n is the order. A longer context always seems to help, if only because it is rarer. So"
    " each order is compared with a shuffled baseline, which has equally rare contexts but only"
    " the information of the order below. The predictive benefit is the share of the baseline's"
    " uncertainty that the added {noun} removes. The method is Temperley and Chiu's."
)
_CROSS_WORK_METHOD = (
    "The paper's benefit counts every {noun}, so a repeated passage or a second copy of a work"
    " predicts itself. The cross-work benefit counts only the first occurrence of each context in"
    " each work, and one work of each duplicate group: it measures what works have in common. It"
    " also gives frequent contexts less weight, so the two differ even without repeats."
)


def build_chapter(result: StoredResult) -> Chapter:
    """Return the findings, tables and figures of `result`."""
    curves = orders.read_curves(result)
    build_content = _build_grouped_content if result.by else _build_ungrouped_content
    sentences, blocks = build_content(result, curves)
    noun = orders.get_token_noun(result)
    columns = {
        **works.DETAIL_COLUMNS,
        f"{noun.capitalize()}s": lambda work: formatting.format_integer(work["tokens"]),
    }
    work_table = works.WorkSample.from_result(result).build_table(columns, "entropy_works/")
    viewpoint = formatting.describe_viewpoint(result.settings["viewpoint"])
    method = formatting.join_sentences(_METHOD.format(noun=noun), viewpoint)
    if orders.has_cross_work(next(iter(curves.values()))):
        blocks.insert(0, _CROSS_WORK_METHOD.format(noun=noun))
    return Chapter(
        [viewpoint, *sentences, works.describe_exclusions(result)],
        Section(
            TITLE,
            [
                method,
                *blocks,
                build_melody_section(result),
                works.build_works_section(result, [work_table]),
            ],
        ),
    )


def _build_ungrouped_content(
    result: StoredResult, curves: orders.Curves
) -> tuple[list[str], list[Block]]:
    [curve], [intervals] = curves.values(), IntervalResults.from_result(result, [""])
    blocks: list[Block] = [
        orders.build_order_table(result, curve),
        orders.build_published_table(result, curve),
        figures.plot_ce_by_order("ce-by-order", curves),
    ]
    if len(curve) > orders.MAX_QUOTED_ORDER + 1:
        blocks.append(figures.plot_benefit_by_order("benefit-by-order", curves))
    if interval_blocks := intervals.build_blocks("", _MAX_PLOTTED_ORDER):
        blocks.append(Section("Pitches and intervals", interval_blocks))
    return findings.describe_corpus(result, curve, intervals), blocks


def _build_grouped_content(
    result: StoredResult, curves: orders.Curves
) -> tuple[list[str], list[Block]]:
    differences = Differences.from_result(result, list(curves)[: sampling.MAX_COMPARED_GROUPS])
    detailed_curves, omission = orders.select_curves(result, curves, sampling.MAX_DETAILED_GROUPS)
    interval_results = IntervalResults.from_result(result, list(detailed_curves))
    details: list[Block] = [omission]
    for number, intervals in enumerate(interval_results, 1):
        curve = curves[intervals.group]
        blocks = [
            orders.build_order_table(result, curve),
            orders.build_published_table(result, curve),
            *intervals.build_blocks(f"group-{number}-", orders.MAX_QUOTED_ORDER),
        ]
        details.append(Section(formatting.truncate_middle(intervals.group), blocks, collapsed=True))

    max_count = len(curves) if orders.has_trend(result) else sampling.MAX_COMPARED_GROUPS
    compared_curves, omission = orders.select_curves(result, curves, max_count)
    matched = MatchedBenefits.from_result(result, list(compared_curves))
    matched_blocks: list[Block] = [*differences.build_tables(len(curves))]
    if orders.has_trend(result):
        trend_figure = matched.plot_trend(result.by or "", result.read_rows("trend"))
        matched_blocks[:0] = [trend_figure, build_trend_table(result)]
    elif len(curves) > 2:
        matched_blocks.insert(0, matched.plot_groups(list(compared_curves), omission))
    sections: list[Block] = [
        Section("The groups at matched size", matched_blocks) if len(curves) > 1 else None,
        groups.build_groups_section(result, curves),
        Section("Groups in detail", details),
    ]
    sentences = group_findings.describe_groups(result, curves, differences, matched)
    return [*sentences, *group_findings.describe_intervals(result, interval_results)], sections
