"""Forest plots: one row per compared item and one panel per measure, with confidence intervals."""

from typing import NamedTuple

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import MaxNLocator

from notegram.report import plotting

_ROW_INCHES = 0.22
_PANEL_GAP_INCHES = 0.25
_MAX_LABEL_LENGTH = 24


class Estimate(NamedTuple):
    value: float | None
    low: float | None = None
    high: float | None = None
    published: float | None = None


def create_forest_plot(
    row_labels: list[str],
    panels: dict[str, list[Estimate]],
    x_label: str,
    is_percentage: bool = False,
) -> Figure:
    """Draw panels side by side.

    Args:
        row_labels: The name of each row.
        panels: For each panel title, one estimate per row.
        x_label: The label shared by the panels' x axes.
        is_percentage: Whether the x axes span 0 to 100.
    """
    row_labels = [plotting.format_label(label, _MAX_LABEL_LENGTH) for label in row_labels]
    left_margin = 0.35 + 0.072 * max(map(len, row_labels))
    height = _ROW_INCHES * (len(row_labels) + 1)
    panel_stride = (plotting.FIGURE_WIDTH - left_margin + 0.05) / len(panels)
    figure = plotting.create_figure(height + 0.85)
    for index, (title, estimates) in enumerate(panels.items()):
        left = left_margin + index * panel_stride
        axes = plotting.add_axes(figure, left, 0.5, panel_stride - _PANEL_GAP_INCHES, height)
        _draw_estimates(axes, estimates)
        axes.set(title=title, ylim=(len(row_labels) - 0.4, -0.6))
        axes.set_yticks(*((range(len(row_labels)), row_labels) if index == 0 else ([], [])))
        axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        if is_percentage:
            axes.set(xlim=(-4, 104), xticks=[0, 50, 100])
    label_position = (left_margin + plotting.FIGURE_WIDTH - 0.2) / 2 / plotting.FIGURE_WIDTH
    figure.supxlabel(x_label, x=label_position, fontsize="medium")
    return figure


def _draw_estimates(axes: Axes, estimates: list[Estimate]) -> None:
    values, lows, highs, published_values = np.array(estimates, np.float64).T
    rows, style = np.arange(len(estimates)), plotting.SERIES_STYLES[0]
    axes.hlines(
        rows, 0, 1, "#e4e4e4", linewidth=0.6, transform=axes.get_yaxis_transform(), zorder=0
    )
    axes.hlines(rows, lows, highs, style.color)
    # Beside estimates with intervals, a filled marker without one would look the most precise.
    is_hollow = np.isnan(lows) & np.isfinite(lows).any()
    axes.plot(values[~is_hollow], rows[~is_hollow], **style.get_filled_options(linestyle=""))
    axes.plot(values[is_hollow], rows[is_hollow], **style.get_hollow_options(linestyle=""))
    axes.plot(published_values, rows, "kx", markersize=6)
    axes.margins(x=0.1)
