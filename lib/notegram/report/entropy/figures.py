"""The counterparts of Temperley and Chiu's Figures 2 to 8."""

import math
from typing import Any

import numpy as np
lazy from matplotlib import colormaps
lazy from matplotlib.axes import Axes
lazy from matplotlib.colors import ListedColormap
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import MaxNLocator

from notegram.report import plotting
from notegram.report.entropy.measures import CROSS_WORK, PAPER
from notegram.report.entropy.orders import Curves
from notegram.report.html import FigureBlock
from notegram.report.plotting import SERIES_STYLES, SeriesStyle, get_column
from notegram.report.result_reader import Row

_CE_LABEL = "Conditional entropy (bits)"
_SEMITONES_BY_STEP = ["0", "1–2", "3–4", "5–6", "6–7", "8–9", "10–11", "12"]
_PITCH_CLASSES = ["C", "C♯", "D", "E♭", "E", "F", "F♯", "G", "A♭", "A", "B♭", "B"]
_MAX_LABEL_LENGTH = 38


def _get_dashed_options(style: SeriesStyle) -> dict[str, Any]:
    return style.get_hollow_options(linestyle="--", linewidth=0.9)


def _create_order_plot(
    y_label: str, curves: Curves, series_labels: tuple[str, str]
) -> tuple[Figure, Axes]:
    """Return an empty plot against the order.

    Its legend has the named `curves`, and the `series_labels` of their solid and dashed lines.
    """
    legend_style = SERIES_STYLES[0] if "" in curves else SeriesStyle(plotting.GREY, "o")
    line_options = legend_style.get_filled_options(), _get_dashed_options(legend_style)
    entries = [
        (plotting.format_label(name, _MAX_LABEL_LENGTH), style.get_filled_options())
        for name, style in zip(curves, SERIES_STYLES, strict=False)
        if name
    ] + list(zip(series_labels, line_options, strict=True))
    figure, axes = plotting.create_single_plot(
        "Order (length of the context)", y_label, math.ceil(len(entries) / 2)
    )
    axes.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    plotting.add_legend(figure, entries, column_count=2)
    return figure, axes


def plot_ce_by_order(name: str, curves: Curves, caption_suffix: str = "") -> FigureBlock:
    """Plot the entropy and the baseline of each of `curves`, as the figure `name`."""
    figure, axes = _create_order_plot(_CE_LABEL, curves, ("Observed", "Shuffled baseline"))
    for rows, style in zip(curves.values(), SERIES_STYLES, strict=False):
        orders = get_column(rows, "order")
        axes.plot(orders, get_column(rows, "baseline_ce"), **_get_dashed_options(style))
        axes.plot(orders, get_column(rows, "ce"), **style.get_filled_options())
    return plotting.create_figure_block(
        name,
        figure,
        "Entropy at each order, with the shuffled model of the order below as its baseline.",
        "The gap between the two is what the added context predicts.",
        caption_suffix,
    )


def plot_benefit_by_order(name: str, curves: Curves, caption_suffix: str = "") -> FigureBlock:
    """Plot both benefits of each of `curves` with their intervals, as the figure `name`."""
    labels = PAPER.label, CROSS_WORK.label
    figure, axes = _create_order_plot("Predictive benefit (%)", curves, labels)
    axes.axhline(0, **plotting.REFERENCE_LINE_STYLE)
    for index, (rows, style) in enumerate(zip(curves.values(), SERIES_STYLES, strict=False)):
        x = get_column(rows, "order") + 0.06 * (index - (len(curves) - 1) / 2)
        for measure, offset, options in (
            (PAPER, -0.015, style.get_filled_options(linewidth=0.8)),
            (CROSS_WORK, 0.015, _get_dashed_options(style)),
        ):
            values, lows, highs = np.array(list(map(measure.get_benefit, rows)), np.float64).T
            axes.vlines(x + offset, lows, highs, style.color)
            axes.plot(x + offset, values, **options)
    caption = "The benefit of each order, with its 95% interval where there are enough works."
    return plotting.create_figure_block(name, figure, caption, caption_suffix)


def plot_ce_by_interval(name: str, rows: list[Row], is_diatonic: bool) -> FigureBlock:
    """Plot the `rows` of one order of the `intervals` table, as the figure `name`."""
    order = rows[0]["order"]
    intervals = range(len(_SEMITONES_BY_STEP) if is_diatonic else 13)
    labels = [f"{n}\n({_SEMITONES_BY_STEP[n]})" if is_diatonic else str(n) for n in intervals]
    unit = "scale steps (and semitones)" if is_diatonic else "semitones"
    x_label = f"First interval of the context, in {unit}"
    figure, axes = plotting.create_single_plot(
        x_label, _CE_LABEL, x_padding=0.42 if is_diatonic else 0.27
    )
    # `*` is not an interval, so a null point at x = -0.5 disconnects it from the line.
    rows_by_interval = {row["interval"]: row for row in rows}
    null_row = {"ce": None, "baseline_ce": None}
    points = [rows_by_interval.get(key, null_row) for key in ["*", "", *map(str, intervals)]]
    line_options = {
        "baseline_ce": _get_dashed_options(SERIES_STYLES[2]),
        "ce": SERIES_STYLES[0].get_filled_options(),
    }
    for column, options in line_options.items():
        axes.plot([-1, -0.5, *intervals], get_column(points, column), **options)
    axes.set_xticks([-1, *intervals], ["*", *labels])
    axes.set_xlim(-1.5, len(intervals) - 0.5)
    legend_entries = [
        (f"Order {order}", line_options["ce"]),
        (f"Shuffled order {order - 1}", line_options["baseline_ce"]),
    ]
    plotting.add_legend(figure, legend_entries, column_count=2)
    return plotting.create_figure_block(
        name,
        figure,
        f"Order {order} by the context's first interval: the further the solid line lies below the",
        "dashed one, the more that interval predicts. Each context counts once, however common,",
        "so both lines dip at rare intervals; * is the start of a melody.",
    )


def plot_transitions(
    name: str, rows: list[Row], is_diatonic: bool, caption_suffix: str
) -> FigureBlock:
    """Plot `rows` of the `transitions` table as a heat map, as the figure `name`."""
    contexts, targets = (get_column(rows, column).astype(int) for column in ("context", "target"))
    x, y = (np.arange(pitches.min(), pitches.max() + 1) for pitches in (contexts, targets))
    log_counts = np.full((len(y), len(x)), np.nan)
    log_counts[targets - y[0], contexts - x[0]] = np.log10(get_column(rows, "count"))
    max_log_count = max(np.nanmax(log_counts), 1)

    figure = plotting.create_figure(4.3)
    axes = plotting.add_axes(figure, 0.65, 0.5, 4.4, 3.7)
    colorbar_axes = plotting.add_axes(figure, 5.25, 0.5, 0.13, 3.7)
    greys = ListedColormap(colormaps["Greys"](np.linspace(0.12, 1, 24)))  # white means a count of 0
    edges = (np.append(pitches, pitches[-1] + 1) - 0.5 for pitches in (x, y))
    mesh = axes.pcolormesh(*edges, log_counts, cmap=greys, vmin=0, vmax=max_log_count)
    diagonal = x[[0, -1]] + [-0.5, 0.5]
    axes.plot(diagonal, diagonal, ":", color=SERIES_STYLES[1].color, scaley=False)
    for axis, pitches in ((axes.xaxis, x), (axes.yaxis, y)):
        ticks = _choose_pitch_ticks(pitches.tolist(), is_diatonic)
        axis.set_ticks(ticks, [_format_pitch(pitch, is_diatonic) for pitch in ticks])
    noun = "scale step" if is_diatonic else "pitch"
    plotting.set_axis_labels(axes, f"Context {noun}", f"Next {noun}")
    counts, labels = plotting.get_decade_ticks(0, max_log_count)
    colorbar = figure.colorbar(mesh, colorbar_axes, label="Transitions")
    colorbar.set_ticks(list(np.log10(counts)), labels=labels)
    caption = "How often one pitch follows another; the dotted line marks repeated notes."
    return plotting.create_figure_block(name, figure, caption, caption_suffix)


def _choose_pitch_ticks(pitches: list[int], is_diatonic: bool) -> list[int]:
    """Return all `pitches` if they fit, otherwise the tonics and dominants, or only the tonics."""
    octave_size, tonic, dominant = (7, 1, 5) if is_diatonic else (12, 0, 7)
    if len(pitches) <= 14:
        return pitches
    pitch_classes = (tonic, dominant) if len(pitches) <= 5 * octave_size else (tonic,)
    return [pitch for pitch in pitches if pitch % octave_size in pitch_classes]


def _format_pitch(pitch: int, is_diatonic: bool) -> str:
    """Return the name of a MIDI number or of a diatonic step.

    >>> _format_pitch(70, False), [_format_pitch(step, True) for step in (21, 22, 29)]
    ('B♭4', ['7↓', '1', '1↑'])
    """
    if not is_diatonic:
        return f"{_PITCH_CLASSES[pitch % 12]}{pitch // 12 - 1}"
    octaves, degree = divmod(pitch - 22, 7)
    return f"{degree + 1}{'↑' * octaves}{'↓' * -octaves}"
