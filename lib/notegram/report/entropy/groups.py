"""The groups of `--by` side by side, each with all its works."""

from functools import partial

from notegram.report import formatting, plotting, sampling
from notegram.report.entropy import figures, orders
from notegram.report.entropy.measures import MEASURES, PAPER, Measure
from notegram.report.entropy.orders import MAX_QUOTED_ORDER, Curves
from notegram.report.forest import Estimate, create_forest_plot
from notegram.report.html import Block, Columns, FigureBlock, Section, Table
from notegram.report.result_reader import StoredResult


def build_groups_section(result: StoredResult, curves: Curves) -> Section:
    """Return the tables and the figures of the `curves` of `result`."""
    select = partial(orders.select_curves, result, curves)
    listed_curves, omission = select(sampling.MAX_LISTED_GROUPS)
    if not omission:
        listed_curves |= curves  # appends a numeric `--by`'s group without a value
    blocks: list[Block] = [
        "Each group here has all its works. Benefit depends on the size of a corpus, so these"
        " values do not show whether groups of unequal size differ.",
        _plot_benefit_by_group(*select(sampling.MAX_COMPARED_GROUPS)),
        *build_benefit_tables("Group", listed_curves, omission),
        figures.plot_ce_by_order("ce-by-order", *select(len(plotting.SERIES_STYLES))),
        figures.plot_benefit_by_order("benefit-by-order", *select(len(plotting.SERIES_STYLES))),
    ]
    return Section("The whole groups", blocks)


def _plot_benefit_by_group(curves: Curves, caption_suffix: str) -> FigureBlock:
    panels = {
        f"Order {rows[0]['order']}": [Estimate(*PAPER.get_benefit(row)) for row in rows]
        for rows in list(zip(*curves.values(), strict=False))[1 : MAX_QUOTED_ORDER + 1]
    }
    return plotting.create_figure_block(
        "benefit-by-group",
        create_forest_plot(list(curves), panels, f"{PAPER.label} (%)"),
        "Each group's benefit, with its 95% interval; a hollow dot has too few works for one.",
        "Each panel has its own scale.",
        caption_suffix,
    )


def build_benefit_tables(header: str, curves: Curves, caption_suffix: str) -> list[Table]:
    """Tabulate each measure's benefits of `curves`, named under `header` (the paper's Table 4)."""
    return [
        _build_benefit_table(measure, header, curves, caption_suffix)
        for measure in MEASURES
        if any(measure.name in curve[0] for curve in curves.values())
    ]


def _build_benefit_table(
    measure: Measure, header: str, curves: Curves, caption_suffix: str
) -> Table:
    def format_cell(order: int, name: str) -> str:
        curve = curves[name]
        return measure.get_benefit(curve[order]).format_cell() if order < len(curve) else ""

    order_count = max(map(len, curves.values()))
    values: Columns = {
        "Works": lambda name: formatting.format_integer(curves[name][0]["works"]),
        "Tokens": lambda name: formatting.format_integer(curves[name][0]["tokens"]),
        **{f"Order {order}": partial(format_cell, order) for order in range(1, order_count)},
    }
    caption = formatting.join_sentences(
        f"{measure.label} in per cent, with its 95% interval where there are enough works.",
        caption_suffix,
    )
    labels = {header: formatting.truncate_middle}
    return Table.from_rows(caption, curves, labels, values, "sortable")
