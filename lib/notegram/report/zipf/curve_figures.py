"""The curves of one work or pool: Perotti and Billoni's Figures 1, 2, 5, 6 and 8."""

from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from notegram.algorithms.zipf_thresholds import MAX_GAMMA
from notegram.report import plotting
from notegram.report.formatting import format_list, join_sentences
from notegram.report.html import FigureBlock
from notegram.report.plotting import GREY, REFERENCE_LINE_STYLE, SERIES_STYLES, get_column
from notegram.report.result_reader import Row, drop_null_rows
from notegram.report.zipf import curves
from notegram.report.zipf.curves import Curve
from notegram.report.zipf.unit_rows import (
    INVALID_SLOPE_CAUSE,
    CurveSet,
    format_unit,
    format_unit_label,
    has_invalid_heaps_slope,
)

_LENGTH_UNITS = {"score": "notes", "text": "letters", "tokens": "tokens"}

_STYLE_INDICES = {"notes": 1, "fragments": 1, "tokens": 1, "gchords": 0, "words": 0, "ngca": 2}
_FITS = {
    "z": ("Zipf–Mandelbrot", curves.evaluate_zipf_mandelbrot, "-"),
    "xi": ("Stretched exponential", curves.evaluate_stretched_exponential, "--"),
}
"""The label, curve and line style of each law, by the column of its exponent."""


def get_unit_style(row: Row) -> plotting.SeriesStyle:
    """Return the colour and marker of the unit of `row`."""
    return SERIES_STYLES[_STYLE_INDICES[row["unit"]]]


def get_line_options(row: Row, **overrides: Any) -> dict[str, Any]:
    """Return the `Axes.plot` options for `row`. The null model is hollow and dashed."""
    if row["model"] == "real":
        return get_unit_style(row).get_filled_options(**overrides)
    return get_unit_style(row).get_hollow_options(**{"linestyle": "--"} | overrides)


def get_legend_entries(rows: list[Row], **overrides: Any) -> list[tuple[str, dict[str, Any]]]:
    """Return the label and the line options of each of `rows`."""
    return [(format_unit_label(row), get_line_options(row, **overrides)) for row in rows]


def plot_rank_frequency(curve_set: CurveSet) -> FigureBlock:
    """Plot frequency against rank with both fits, and the lengths of compound units as an inset."""
    rows, figure = curve_set.real_rows, plotting.create_figure(3.9)
    axes = plotting.add_axes(figure, 0.65, 0.5, 5.2, 3.0)
    plotting.set_axis_labels(axes, "Rank r", "Frequency f")
    _draw_ranks(axes, rows)
    _draw_lengths(plotting.add_axes(figure, 4.65, 2.65, 1.2, 0.85), rows[1:])
    entries = get_legend_entries(rows, linestyle="")
    entries += [
        (label, {"color": GREY, "linestyle": line_style})
        for column, (label, _, line_style) in _FITS.items()
        if drop_null_rows(rows, column)
    ]
    plotting.add_legend(figure, entries, len(entries))
    return plotting.create_figure_block(
        f"{curve_set.figure_prefix}rank-frequency",
        figure,
        "Frequency against rank: every type (pale) and means in logarithmic bins (markers).",
        "Under Zipf's law the tail is straight and follows the solid line."
        if drop_null_rows(rows, "z")
        else "Zipf–Mandelbrot has no finite fit.",
        f"Inset: the lengths of the {format_list(map(format_unit, rows[1:]))}.",
        curve_set.describe_overlap(),
    )


def plot_null_model(curve_set: CurveSet) -> FigureBlock:
    """Plot the rank-frequency curves of the real and the shuffled compound units."""
    rows = curve_set.rows[1:]  # shuffling does not change the frequencies of notes
    figure, axes = plotting.create_single_plot("Rank r", "Frequency f")
    _draw_curves(axes, rows, [curves.bin_ranks(row["spectrum"]) for row in rows])
    plotting.add_legend(figure, get_legend_entries(rows), len(rows))
    return plotting.create_figure_block(
        f"{curve_set.figure_prefix}null-model",
        figure,
        "Frequency against rank, in logarithmic bins, for the music and for its notes shuffled.",
    )


def plot_frequency_distribution(curve_set: CurveSet) -> FigureBlock:
    """Plot P(f), with the slope of Hill's estimate for the first compound unit."""
    rows = curve_set.real_rows
    figure, axes = plotting.create_single_plot("Frequency f", "Share of types P(f)")
    distributions = [curves.bin_frequencies(row["spectrum"]) for row in rows]
    _draw_curves(axes, rows, distributions, linestyle="")
    entries = get_legend_entries(rows, linestyle="")
    gamma, line_caption = rows[1]["gamma_hill"], ""
    if gamma is not None and gamma < MAX_GAMMA:
        frequencies, densities = distributions[1]
        anchor = len(frequencies) // 2
        line = densities[anchor] * (frequencies / frequencies[anchor]) ** -gamma
        axes.plot(frequencies, line, **REFERENCE_LINE_STYLE)
        entries.append((f"γ = {gamma:.2f}", REFERENCE_LINE_STYLE))
        line_caption = f"The line has the slope of Hill's estimate for {format_unit(rows[1])}."
    plotting.add_legend(figure, entries, len(entries))
    return plotting.create_figure_block(
        f"{curve_set.figure_prefix}frequencies",
        figure,
        "How many types occur f times, in logarithmic bins. A power law is a straight tail.",
        line_caption,
        curve_set.describe_overlap(),
    )


def plot_heaps_curves(work: CurveSet) -> FigureBlock:
    """Plot the number of types against the number of tokens."""
    rows, has_null_model = work.rows, work.rows != work.real_rows
    figure, axes = plotting.create_single_plot(
        "Tokens so far i", "Types so far V", legend_rows=2 if has_null_model else 1
    )
    heaps_curves = [
        (get_column(row["heaps"], "tokens"), get_column(row["heaps"], "types")) for row in rows
    ]
    _draw_curves(axes, rows, heaps_curves, linewidth=1, markersize=3.5, markevery=0.06)
    diagonal_style: dict[str, Any] = REFERENCE_LINE_STYLE | {"linestyle": ":"}
    axes.plot(axes.get_xlim(), axes.get_xlim(), **diagonal_style)
    entries = get_legend_entries(rows)
    entries.insert(1 if has_null_model else len(rows), ("V = i", diagonal_style))
    plotting.add_legend(figure, entries, 3 if has_null_model else len(entries))
    return plotting.create_figure_block(
        f"{work.figure_prefix}heaps",
        figure,
        "The growth of the vocabulary. Under Heaps' law it follows a straight line.",
        _describe_heaps_exponents(work.real_rows),
        work.describe_overlap(),
    )


def _describe_heaps_exponents(rows: list[Row]) -> str:
    exponents, invalid_slopes = [], []
    for row in drop_null_rows(rows, "heaps_nu"):
        slope = f"{row['heaps_nu']:.2f} for {format_unit(row)}"
        if has_invalid_heaps_slope(row):
            invalid_slopes.append(slope)
        elif row["z"]:
            exponents.append(f"{slope} (Zipf's law predicts {min(1 / row['z'], 1):.2f})")
        else:
            exponents.append(slope)
    return join_sentences(
        f"Its slope ν is {format_list(exponents)}." if exponents else "",
        f"The fitted slope of {format_list(invalid_slopes)} is not a Heaps exponent, which cannot"
        f" exceed 1; it results from {INVALID_SLOPE_CAUSE}."
        if invalid_slopes
        else "",
    )


def _set_log_limits(axes: Axes, data: list[Curve]) -> None:
    for axis_name, arrays in zip("xy", zip(*data, strict=True), strict=True):
        coordinates = np.concatenate(arrays)
        plotting.set_log_scale(axes, axis_name, coordinates.min(), coordinates.max())


def _draw_curves(axes: Axes, rows: list[Row], data: list[Curve], **overrides: Any) -> None:
    for row, curve in zip(rows, data, strict=True):
        axes.plot(*curve, **get_line_options(row, **{"linewidth": 0.7} | overrides))
    _set_log_limits(axes, data)


def _draw_ranks(axes: Axes, rows: list[Row]) -> None:
    step_curves = [curves.compute_rank_steps(row["spectrum"]) for row in rows]
    for row, step_curve in zip(rows, step_curves, strict=True):
        color = get_unit_style(row).color
        axes.plot(*step_curve, color=color, alpha=0.25, linewidth=2.8, zorder=1)
        marker_options = get_line_options(row, linestyle="", markersize=4)
        axes.plot(*curves.bin_ranks(row["spectrum"]), **marker_options)
        for column, (_, evaluate_fit, line_style) in _FITS.items():
            if row[column] is not None:
                axes.plot(*evaluate_fit(row), color=color, linestyle=line_style, linewidth=0.9)
    _set_log_limits(axes, step_curves)
    left, right = axes.get_xlim()
    axes.set_xlim(left, right * (right / left) ** 0.1)  # a margin for the inset


def _draw_lengths(axes: Axes, rows: list[Row]) -> None:
    _draw_curves(axes, rows, [curves.bin_lengths(row["lengths"]) for row in rows], markersize=2.5)
    axes.tick_params(labelsize=7, length=2, pad=2)
    x_label = f"Length in {_LENGTH_UNITS[rows[0]['kind']]}"
    plotting.set_axis_labels(axes, x_label, "Share of tokens", x_padding=0.19, y_padding=0.32)
    for axis in (axes.xaxis, axes.yaxis):
        axis.label.set_fontsize(7)
