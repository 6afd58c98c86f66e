"""Many groups compared at one size, and the trend over a numeric `--by`."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Self

lazy from matplotlib.axes import Axes

from notegram.report import formatting, plotting
from notegram.report.entropy.measures import CROSS_WORK, MEASURES, PAPER, Interval, Measure
from notegram.report.entropy.orders import MAX_QUOTED_ORDER
from notegram.report.forest import Estimate, create_forest_plot
from notegram.report.html import Columns, FigureBlock, Table
from notegram.report.result_reader import Row, StoredResult, drop_null_rows, group_rows

_PANEL_HEIGHT = 1.65
_STYLES = {CROSS_WORK: plotting.SERIES_STYLES[0], PAPER: plotting.SERIES_STYLES[1]}


@dataclass(frozen=True)
class MatchedBenefits:
    rows: dict[tuple[str, int], list[Row]]
    """By measure name and order: the rows of `matched` with an interval, all of one size."""

    @classmethod
    def from_result(cls, result: StoredResult, groups: list[str]) -> Self:
        """Choose, for each measure and order, the size at which most `groups` have an interval."""
        stored = result.read_rows("matched", groups) if result.has_table("matched") else []
        rows = {}
        for name, measure_rows in group_rows(
            drop_null_rows(stored, "benefit_low"), "measure"
        ).items():
            for order, order_rows in group_rows(measure_rows, "order").items():
                by_size = group_rows(order_rows, "size").values()
                rows[name, order] = max(by_size, key=lambda r: (len(r), r[0]["size"]))
        return cls(rows)

    def get_rows(self, measure: Measure, order: int) -> list[Row]:
        return self.rows.get((measure.name, order), [])

    @property
    def plotted_orders(self) -> list[int]:
        """The orders up to `MAX_QUOTED_ORDER` at which at least two groups can be compared."""
        return [n for n in range(1, MAX_QUOTED_ORDER + 1) if len(self.get_rows(CROSS_WORK, n)) > 1]

    def plot_groups(self, groups: list[str], caption_suffix: str) -> FigureBlock | None:
        """Return a forest plot of the cross-work benefits of `groups`."""
        panels = {}
        for order in self.plotted_orders:
            benefits = {row["group"]: _get_benefit(row) for row in self.get_rows(CROSS_WORK, order)}
            panels[f"Order {order}"] = [Estimate(*benefits.get(name, [None])) for name in groups]
        if not panels:
            return None
        return plotting.create_figure_block(
            "cross-work-benefit-by-group",
            create_forest_plot(groups, panels, "Cross-work benefit at matched size (%)"),
            "The cross-work benefit on samples of about equal size, with its 95% interval. A group",
            "that is smaller, or whose sample has too few works, has no dot.",
            caption_suffix,
        )

    def plot_trend(self, by: str, trend_rows: list[Row]) -> FigureBlock | None:
        """Plot both measures against the value of `by`, with the slopes in `trend_rows`."""
        if not (orders := self.plotted_orders):
            return None
        slopes = {(row["measure"], row["order"]): row["slope"] for row in trend_rows}
        row_count, row_height = math.ceil(len(orders) / 2), _PANEL_HEIGHT + 0.75
        figure = plotting.create_figure(row_count * row_height + 0.25)
        for index, order in enumerate(orders):
            bottom = 0.5 + (row_count - 1 - index // 2) * row_height
            axes = plotting.add_axes(figure, 0.6 + 3 * (index % 2), bottom, 2.25, _PANEL_HEIGHT)
            axes.set_title(f"Order {order}")
            plotting.set_axis_labels(axes, plotting.format_label(by, 38), "Benefit (%)", 0.27, 0.4)
            for measure in MEASURES:
                if rows := self.get_rows(measure, order):
                    _draw_trend(axes, rows, slopes[measure.name, order], _STYLES[measure])
        entries = [(m.label, style.get_filled_options()) for m, style in _STYLES.items()]
        plotting.add_legend(figure, entries, column_count=2)
        caption = (
            "Each group's benefit at one matched size, with its 95% interval, and fitted lines."
        )
        return plotting.create_figure_block("trend", figure, caption)


def _get_benefit(row: Row) -> Interval:
    return Interval.from_row(row, "benefit")


def _draw_trend(
    axes: Axes, rows: list[Row], slope: float | None, style: plotting.SeriesStyle
) -> None:
    x, y, low, high = (
        plotting.get_column(rows, name)
        for name in ("group", "benefit", "benefit_low", "benefit_high")
    )
    axes.vlines(x, low, high, style.color, linewidth=0.8)
    axes.plot(x, y, **style.get_filled_options(linestyle="", markersize=3.5))
    if slope is not None:
        axes.plot(x, y.mean() + slope * (x - x.mean()), color=style.color, linewidth=0.8)


def get_slope(row: Row) -> Interval:
    """Return the slope in a `row` of the `trend` table."""
    return Interval.from_row(row, "slope")


def format_slope(row: Row) -> str:
    """Format the slope in a `row` of the `trend` table. Its scale depends on the unit of `--by`."""
    value, low, high = (formatting.format_significant(number, 2) for number in get_slope(row))
    return f"{value} ({low} to {high})"


def build_trend_table(result: StoredResult) -> Table:
    """Tabulate the slopes of `result`, which has a numeric `--by`."""

    def format_cell(measure: Measure, rows: list[Row]) -> str:
        cells = (
            f"{format_slope(r)}, {r['groups']:,} groups"
            for r in rows
            if r["measure"] == measure.name
        )
        return next(cells, "")

    caption = f"Trend at matched size, in points per unit of {result.by}, with its 95% interval."
    labels: Columns = {"Order": lambda rows: str(rows[0]["order"])}
    values = {measure.label: partial(format_cell, measure) for measure in MEASURES}
    rows = group_rows(drop_null_rows(result.read_rows("trend"), "slope"), "order")
    return Table.from_rows(caption, rows.values(), labels, values)
