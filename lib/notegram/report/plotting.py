"""The style and layout of all figures.

Margins are fixed, ticks are few and mathtext is off, because those dominate the drawing time.
"""

import math
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
lazy import matplotlib
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from matplotlib.font_manager import fontManager
lazy from matplotlib.lines import Line2D
lazy from matplotlib.ticker import MaxNLocator, NullLocator

from notegram.array_types import FloatArray
from notegram.report import formatting
from notegram.report.html import FigureBlock
from notegram.report.result_reader import Row
lazy from notegram.report.figure_export import DisplayableFigure

FIGURE_WIDTH = 6.0
"""In inches, the text width of a printed page."""
GREY = "#767676"

_DPI = 220
_FALLBACK_FONTS = ["Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Droid Sans Fallback"]
_RC_PARAMS: dict[Any, Any] = {
    "font.size": 8.5,
    "axes.titlesize": 8.5,
    "axes.titley": 1.0,
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 4.5,
    "lines.markeredgewidth": 0.8,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.4,
    "text.parse_math": False,
}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class SeriesStyle(NamedTuple):
    color: str
    marker: str

    def get_filled_options(self, **overrides: Any) -> dict[str, Any]:
        """Return keyword arguments of `Axes.plot` for a series with filled markers."""
        return self._asdict() | overrides

    def get_hollow_options(self, **overrides: Any) -> dict[str, Any]:
        """Return keyword arguments of `Axes.plot` for a series with hollow markers."""
        return self.get_filled_options(markerfacecolor="white", **overrides)


# Okabe and Ito's palette. Each colour has its own marker, so series differ in greyscale too.
SERIES_STYLES = [
    SeriesStyle("#0072B2", "o"),
    SeriesStyle("#E69F00", "s"),
    SeriesStyle("#000000", "^"),
    SeriesStyle("#009E73", "D"),
    SeriesStyle("#CC79A7", "v"),
    SeriesStyle("#D55E00", "P"),
]
REFERENCE_LINE_STYLE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "zorder": 1}


@contextmanager
def apply_style() -> Iterator[None]:
    """Return a context in which figures use notegram's style and ignore the user's matplotlibrc."""
    installed_fonts = {font.name for font in fontManager.ttflist}
    fonts = ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed_fonts)]
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with (
        matplotlib.rc_context(defaults | _RC_PARAMS | {"font.family": fonts}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def create_figure(height: float) -> Figure:
    """Return an empty figure that is `FIGURE_WIDTH` by `height` inches."""
    return DisplayableFigure((FIGURE_WIDTH, height), _DPI)


def add_axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Add axes to `figure`, with their position and size in inches."""
    figure_width, figure_height = figure.get_size_inches()
    axes = figure.add_axes(
        (left / figure_width, bottom / figure_height, width / figure_width, height / figure_height)
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10], min_n_ticks=3))
    return axes


def set_axis_labels(
    axes: Axes, x_label: str, y_label: str, x_padding: float = 0.27, y_padding: float = 0.44
) -> None:
    """Label both axes at fixed paddings in inches, which avoids measuring every tick label."""
    _, _, width, height = axes.bbox.bounds
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.xaxis.set_label_coords(0.5, -x_padding * _DPI / height)
    axes.yaxis.set_label_coords(-y_padding * _DPI / width, 0.5)


def create_single_plot(
    x_label: str, y_label: str, legend_rows: int = 1, x_padding: float = 0.27
) -> tuple[Figure, Axes]:
    """Return a figure with one pair of axes, and a top margin for `legend_rows` of legend."""
    figure = create_figure(3.05 + x_padding + 0.18 * legend_rows)
    axes = add_axes(figure, 0.65, x_padding + 0.23, FIGURE_WIDTH - 0.8, 2.65)
    set_axis_labels(axes, x_label, y_label, x_padding)
    return figure, axes


def add_legend(
    figure: Figure, entries: Iterable[tuple[str, dict[str, Any]]], column_count: int
) -> None:
    """Add a legend above the axes. Each of `entries` is a label and its `Line2D` options."""
    labels, line_options = zip(*entries, strict=True)
    handles = [Line2D([], [], **options) for options in line_options]
    figure.legend(handles, labels, loc="upper center", ncols=column_count, borderaxespad=0.2)


def set_log_scale(axes: Axes, axis_name: str, min_value: float, max_value: float) -> None:
    """Make the axis `x` or `y` logarithmic, with a range that includes at least two ticks."""
    low, high = math.log10(min_value), math.log10(max_value)
    if math.floor(high) <= math.ceil(low):
        low = math.floor(low)
        high = max(math.ceil(high), low + 1)
    margin = 0.04 * (high - low)
    axes.set(**{f"{axis_name}scale": "log"})
    axes.set(**{f"{axis_name}lim": (10 ** (low - margin), 10 ** (high + margin))})
    axis = axes.xaxis if axis_name == "x" else axes.yaxis
    axis.set_minor_locator(NullLocator())
    axis.set_ticks(*get_decade_ticks(low, high))


def get_decade_ticks(min_exponent: float, max_exponent: float) -> tuple[list[float], list[str]]:
    """Return the positions and labels of the powers of ten between two exponents.

    >>> get_decade_ticks(-1.2, 3.5)[1]
    ['10⁻¹', '1', '10', '10²', '10³']
    """
    step = 1 + int(max_exponent - min_exponent) // 7
    exponents = range(math.ceil(min_exponent), math.floor(max_exponent) + 1, step)
    labels = [{0: "1", 1: "10"}.get(n, "10" + str(n).translate(_SUPERSCRIPTS)) for n in exponents]
    return [10.0**exponent for exponent in exponents], labels


def get_column(rows: Iterable[Row], column: str) -> FloatArray:
    """Return one column of `rows`. Nulls become NaN, which matplotlib does not draw."""
    return np.array([row[column] for row in rows], np.float64)


def draw_cumulative_distribution(axes: Axes, sample: FloatArray, style: SeriesStyle) -> None:
    """Draw the percentage of `sample` that is at or below each value."""
    values, percentages = np.sort(sample), np.linspace(0, 100, len(sample) + 1)
    axes.plot(np.append(values[0], values), percentages, color=style.color, drawstyle="steps-post")
    markers = slice(None, None, 1 + len(values) // 12)
    axes.plot(values[markers], percentages[1:][markers], **style.get_filled_options(linestyle=""))


def format_label(text: str, max_length: int) -> str:
    """Return a user's `text` as one line of at most `max_length` characters."""
    return formatting.truncate_middle(re.sub(r"[\s\x00-\x1f]+", " ", text), max_length)


def create_figure_block(name: str, figure: Figure, *caption_sentences: str) -> FigureBlock:
    """Return the block for `figure`, which is saved as `figures/<name>.png` and `.pdf`."""
    return FigureBlock(name, formatting.join_sentences(*caption_sentences), figure)
