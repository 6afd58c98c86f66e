"""The corpora of a study compared, as in Temperley and Chiu's Figure 8 and Table 4."""

from functools import partial
from itertools import batched

from notegram.report import formatting, plotting, sampling
from notegram.report.entropy import figures, groups, orders
from notegram.report.entropy.group_findings import format_extremes
from notegram.report.entropy.measures import MEASURES
from notegram.report.html import Block, Chapter, Section, Table
from notegram.report.result_reader import StoredResult


def build_chapter(results: dict[str, StoredResult]) -> Chapter:
    """Compare the entropy `results` of several corpora, whose keys are their labels."""
    max_group_count = sampling.MAX_DETAILED_GROUPS
    curves = {
        f"{label}: {group}" if group else label: curve
        for label, result in results.items()
        for group, curve in list(orders.read_curves(result).items())[:max_group_count]
    }
    has_groups = any(result.by for result in results.values())
    omission = f"A corpus with groups shows at most {max_group_count}." if has_groups else ""
    blocks: list[Block] = [
        *groups.build_benefit_tables("Corpus", curves, omission),
        _build_published_table(results),
    ]
    batches = batched(curves.items(), len(plotting.SERIES_STYLES), strict=False)
    for number, batch in enumerate(batches, 1):
        name = f"corpora-{number}-ce-by-order"
        blocks.append(figures.plot_ce_by_order(name, dict(batch), omission))
    return Chapter(_describe_ranges(curves), Section("Predictive benefit across corpora", blocks))


def _build_published_table(results: dict[str, StoredResult]) -> Table:
    def format_cell(order: int, label: str) -> str:
        value = orders.get_published_value(results[label], "benefit_pct", order)
        return formatting.format_fixed(value, 1)

    max_orders = {
        label: len(benefits)
        for label, result in results.items()
        if (benefits := result.published.get("benefit_pct"))
    }
    labels = {"Corpus": str, "Source": lambda label: results[label].published["citation"]}
    published_orders = range(1, max(max_orders.values(), default=0) + 1)
    values = {f"Order {order}": partial(format_cell, order) for order in published_orders}
    return Table.from_rows("The published benefits.", max_orders, labels, values)


def _describe_ranges(curves: orders.Curves) -> list[str]:
    token_counts = [curve[0]["tokens"] for curve in curves.values()]
    sentences = [
        f"The corpora have from {min(token_counts):,} to {max(token_counts):,} tokens. Benefit"
        " depends on size, so the ranges below do not show that corpora differ: to test that, put"
        " them in one corpus and compare them with --by."
    ]
    for order in range(1, orders.MAX_QUOTED_ORDER + 1):
        clauses = []
        for measure in MEASURES:
            rows = {label: curve[order] for label, curve in curves.items() if order < len(curve)}
            benefits = {k: v for k, row in rows.items() if (v := row.get(measure.name)) is not None}
            if len(benefits) > 1:
                clauses.append(f"the {measure.label.lower()} runs {format_extremes(benefits)}")
        if clauses:
            sentences.append(f"At order {order} {', and '.join(clauses)}.")
    return sentences
