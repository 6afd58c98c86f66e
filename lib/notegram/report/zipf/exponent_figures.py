"""The works' exponents and pass rates, including Perotti and Billoni's Figures 3, 4 and 7."""

from itertools import combinations

import numpy as np
lazy from matplotlib.axes import Axes

from notegram.algorithms.zipf_thresholds import MAX_GAMMA
from notegram.array_types import FloatArray
from notegram.report import formatting, plotting
from notegram.report.forest import Estimate, create_forest_plot
from notegram.report.html import FigureBlock
from notegram.report.plotting import REFERENCE_LINE_STYLE, SERIES_STYLES, get_column
from notegram.report.result_reader import Row, drop_null_rows, group_rows
from notegram.report.zipf.curve_figures import get_legend_entries, get_line_options, get_unit_style
from notegram.report.zipf.kind_results import KindResults
from notegram.report.zipf.unit_rows import (
    ESTIMATOR_NAMES,
    INVALID_SLOPE_CAUSE,
    drop_shuffled,
    filter_by_unit,
    format_unit,
    format_unit_label,
    has_invalid_heaps_slope,
    sort_by_unit,
)

_MAX_PLOTTED_GAMMA = 8  # larger values, including infinity, are clipped to this
_MAX_PLOTTED_INVERSE_Z = 3
_PANEL_INCHES = 2.3


def get_pass_estimate(row: Row, published: float | None = None) -> Estimate:
    """Return the pass rate of `row` and its interval in percent, with the `published` rate."""
    rates = row["pass_rate"], row["pass_low"], row["pass_high"]
    return Estimate(*(rate and 100 * rate for rate in rates))._replace(published=published)


def plot_pass_rates(results: KindResults) -> FigureBlock:
    """Plot each unit's pass rate, and the share of works that Zipf-Mandelbrot fits better."""
    rows = results.totals
    pass_rates = [get_pass_estimate(row, results.get_published(row, "pass_pct")) for row in rows]
    fit_rates = [row["zipf_mandelbrot_share"] for row in rows]
    panels = {
        "Pass Voitalov's test": pass_rates,
        "Zipf–Mandelbrot fits better": [Estimate(rate and 100 * rate) for rate in fit_rates],
    }
    labels, x_label = list(map(format_unit_label, rows)), f"Share of the {results.noun}s (%)"
    has_published = any(rate.published is not None for rate in pass_rates)
    return plotting.create_figure_block(
        f"{results.figure_prefix}pass-rates",
        create_forest_plot(labels, panels, x_label, is_percentage=True),
        "The two criteria for each unit. Lines are 95% intervals.",
        "× marks a published rate." if has_published else "",
    )


def plot_estimators(results: KindResults, total: Row) -> FigureBlock:
    """Plot the three estimates of γ for the unit of `total`, against 1 + 1/z and each other."""
    rows, figure = filter_by_unit(results.tested_rows, total), plotting.create_figure(6.2)
    *estimator_axes, pair_axes = (
        plotting.add_axes(figure, left, bottom, _PANEL_INCHES, _PANEL_INCHES)
        for bottom in (3.55, 0.5)
        for left in (0.65, 3.55)
    )
    gammas = {
        name: get_column(rows, column).clip(1, _MAX_PLOTTED_GAMMA)
        for column, name in ESTIMATOR_NAMES.items()
    }
    expected = (1 + _get_inverse_z(rows)).clip(1, _MAX_PLOTTED_GAMMA)
    marker_size = _get_marker_size(rows)
    for axes, (name, gamma) in zip(estimator_axes, gammas.items(), strict=True):
        _draw_gamma_frame(axes, "1 + 1/z", f"γ, {name}")
        options = get_line_options(total, linestyle="", alpha=0.7, markersize=marker_size)
        axes.plot(expected, gamma, **options)
    _draw_estimator_pairs(pair_axes, gammas, marker_size)
    pass_rate = formatting.format_fraction(total["passed"], total["tested"])
    title = f"{format_unit_label(total)}: {pass_rate} pass Voitalov's test"
    figure.suptitle(title, fontsize="large")
    return plotting.create_figure_block(
        f"{results.figure_prefix}estimators-{total['unit']}",
        figure,
        f"Three estimates of the tail exponent γ for {format_unit(total)}, a point for each tested",
        f"{results.noun}, against the 1 + 1/z of its fit and against each other. Under Zipf's law",
        f"they lie near the diagonal; a γ of {MAX_GAMMA} or more (outside the box) fails.",
        f"From a random sample of {len(rows):,}." if len(rows) < total["tested"] else "",
    )


def plot_rank_shifts(results: KindResults) -> FigureBlock:
    """Plot the cumulative distribution of rz over the sampled works."""
    rows_by_unit = _group_fitted_rows(results)
    y_label = f"{results.noun.capitalize()}s with at most this rz (%)"
    figure, axes = plotting.create_single_plot("1 + rz", y_label)
    samples = [(1 + get_column(rows, "rz")).clip(1e-3) for rows in rows_by_unit]
    for rows, sample in zip(rows_by_unit, samples, strict=True):
        plotting.draw_cumulative_distribution(axes, sample, get_unit_style(rows[0]))
    plotting.set_log_scale(axes, "x", min(map(min, samples)), max(map(max, samples)))
    plotting.add_legend(figure, get_legend_entries([rows[0] for rows in rows_by_unit]), 3)
    return plotting.create_figure_block(
        f"{results.figure_prefix}rz",
        figure,
        "The cumulative distribution of the shift rz, roughly the rank at which the power law",
        "begins. Its minimum is −1, so the axis shows 1 + rz; a very large rz means no power law.",
        results.works.describe_sample(),
    )


def plot_heaps_exponents(results: KindResults) -> FigureBlock:
    """Plot Heaps' exponent against 1/z for the sampled works."""
    figure, axes = plotting.create_single_plot("1/z", "Heaps' exponent ν")
    entries, max_x = [], _MAX_PLOTTED_INVERSE_Z
    invalid_count = 0
    for rows in _group_fitted_rows(results):
        valid_rows = [row for row in rows if not has_invalid_heaps_slope(row)]
        invalid_count += len(rows) - len(valid_rows)
        options = get_line_options(rows[0], linestyle="", fillstyle="none")
        x, y = _get_inverse_z(valid_rows).clip(0, max_x), get_column(valid_rows, "heaps_nu")
        axes.plot(x, y, markersize=_get_marker_size(rows), **options)
        entries.append((format_unit_label(rows[0]), options))
    axes.plot([0, 1, max_x], [0, 1, 1], **REFERENCE_LINE_STYLE)
    axes.set_xticks(range(max_x + 1), [*map(str, range(max_x)), f"≥{max_x}"])
    plotting.add_legend(figure, [*entries, ("ν = min(1/z, 1)", REFERENCE_LINE_STYLE)], 4)
    return plotting.create_figure_block(
        f"{results.figure_prefix}heaps-exponents",
        figure,
        f"Heaps' exponent against 1/z, a point for each {results.noun}. The line is the limit for",
        "a very long work that follows Zipf's law.",
        f"Not shown: {formatting.format_count(invalid_count, 'slope')} above 1, which Heaps' law"
        f" rules out; the cause is {INVALID_SLOPE_CAUSE}."
        if invalid_count
        else "",
        results.works.describe_sample(),
    )


def _draw_estimator_pairs(axes: Axes, gammas: dict[str, FloatArray], marker_size: float) -> None:
    _draw_gamma_frame(axes, "γ, first estimator", "γ, second estimator")
    for (first, second), style in zip(combinations(gammas, 2), SERIES_STYLES, strict=False):
        options = style.get_filled_options(linestyle="", fillstyle="none", markersize=marker_size)
        axes.plot(gammas[first], gammas[second], label=f"{first}, {second}", **options)
    spacing = {"handletextpad": 0, "columnspacing": 0.3, "borderaxespad": 0, "labelspacing": 0.2}
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize=7, **spacing)


def _draw_gamma_frame(axes: Axes, x_label: str, y_label: str) -> None:
    """Draw the diagonal and the boundary of the passing region, and set the ticks."""
    limit = _MAX_PLOTTED_GAMMA
    axes.plot([1, limit], [1, limit], **REFERENCE_LINE_STYLE)
    axes.plot([0, MAX_GAMMA, MAX_GAMMA], [MAX_GAMMA, MAX_GAMMA, 0], "--", **REFERENCE_LINE_STYLE)
    axes.set(xlim=(0.8, limit + 0.25), ylim=(0.8, limit + 0.25))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks([1, 3, MAX_GAMMA, limit], ["1", "3", str(MAX_GAMMA), f"≥{limit}"])
    plotting.set_axis_labels(axes, x_label, y_label, y_padding=0.3)


def _get_inverse_z(rows: list[Row]) -> FloatArray:
    with np.errstate(divide="ignore"):
        return 1 / get_column(rows, "z")


def _get_marker_size(rows: list[Row]) -> float:
    return 4 if len(rows) < 200 else 2.2


def _group_fitted_rows(results: KindResults) -> list[list[Row]]:
    rows = drop_null_rows(drop_shuffled(results.sample_rows), "z")
    return list(group_rows(sort_by_unit(rows), "unit").values())
