"""Figures of a melody's surprisal over time, and of the distribution of per-work means."""

import math
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from notegram.array_types import FloatArray
from notegram.music import pitch
from notegram.report import formatting, plotting
from notegram.report.html import FigureBlock
from notegram.report.plotting import SERIES_STYLES, get_column
from notegram.report.result_reader import Row
from notegram.report.surprisal.data import ScoredMelody

MAX_PLOTTED_NOTES = 80

_MAX_WINDOW_COUNT = 50
_MIN_WINDOW_SIZE = 8
_MAX_BAR_TICKS = 12
_PITCH_CODES = [pitch.encode_pitch(*parts) for parts in product(range(7), range(-3, 4), range(10))]
_MIDI_BY_NAME = {pitch.format_pitch(code): pitch.get_midi_number(code) for code in _PITCH_CODES}


def plot_notes(name: str, melody: ScoredMelody) -> FigureBlock:
    """Plot the `MAX_PLOTTED_NOTES` notes of `melody` around its peak, as the figure `name`."""
    [peak] = melody.get_peaks(1)
    note_count = len(melody.notes)
    start = max(min(peak["number"] - MAX_PLOTTED_NOTES // 2, note_count - MAX_PLOTTED_NOTES), 0)
    notes = melody.notes[start : start + MAX_PLOTTED_NOTES].to_pylist()
    has_onsets = peak["onset"] is not None
    times = get_column(notes, "onset" if has_onsets else "number")

    figure = plotting.create_figure(3.9 if has_onsets else 2.75)
    axes = plotting.add_axes(figure, 0.65, 0.5, 5.2, 1.9)
    ic_options = SERIES_STYLES[0].get_filled_options(markersize=3.2)
    entropy_options = SERIES_STYLES[5].get_filled_options(marker="", linewidth=0.9)
    axes.vlines(times, 0, get_column(notes, "ic"), ic_options["color"], linewidth=0.8)
    axes.plot(times, get_column(notes, "entropy"), **entropy_options)
    axes.plot(times, get_column(notes, "ic"), **ic_options, linestyle="")
    axes.margins(x=0.02)
    axes.set_ylim(bottom=0)
    plotting.set_axis_labels(axes, _set_time_ticks(axes, notes, has_onsets), "Bits")
    if has_onsets:
        pitch_axes = plotting.add_axes(figure, 0.65, 2.55, 5.2, 1.0)
        pitch_axes.set(xlim=axes.get_xlim(), xticks=[])
        _draw_pitches(pitch_axes, times, notes, peak)
    legend_entries = [("Information content", ic_options), ("Entropy", entropy_options)]
    plotting.add_legend(figure, legend_entries, column_count=2)
    return plotting.create_figure_block(
        name,
        figure,
        "How surprising each note is, and how uncertain the model was before it.",
        "Above is the melody, with a ring around the greatest surprise." if has_onsets else "",
        f"Shown: notes {start + 1:,} to {start + len(notes):,} of {note_count:,}."
        if len(notes) < note_count
        else "",
    )


def _set_time_ticks(axes: Axes, notes: list[Row], has_onsets: bool) -> str:
    """Put ticks at the first note of each bar if there are bars, and return the axis label."""
    bar_onsets = {note["bar"]: note["onset"] for note in reversed(notes) if note["bar"] is not None}
    if len(bar_onsets) < 3 or not has_onsets:
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
        return "Time in quarter notes" if has_onsets else "Note"
    bars = sorted(bar_onsets, key=bar_onsets.__getitem__)[1:]  # the first may be incomplete
    bars = bars[:: math.ceil(len(bars) / _MAX_BAR_TICKS)]
    axes.set_xticks([bar_onsets[bar] for bar in bars], map(str, bars))
    return "Bar"


def _draw_pitches(axes: Axes, times: FloatArray, notes: list[Row], peak: Row) -> None:
    names = [note["pitch"] for note in notes]
    names_by_midi = {_MIDI_BY_NAME[name]: name for name in names if name in _MIDI_BY_NAME}
    midi_numbers = [_MIDI_BY_NAME.get(name, math.nan) for name in names]
    axes.plot(times, midi_numbers, color=plotting.GREY, linewidth=0.5)
    axes.plot(times, midi_numbers, "ko", markersize=2.5)
    ring_options = SERIES_STYLES[0].get_filled_options(
        marker="o", fillstyle="none", markersize=8, markeredgewidth=1.2, clip_on=False
    )
    axes.plot(peak["onset"], _MIDI_BY_NAME.get(peak["pitch"], math.nan), **ring_options)
    extremes = sorted(names_by_midi)[:: max(len(names_by_midi) - 1, 1)]
    axes.set_yticks(extremes, [formatting.format_pitch(names_by_midi[midi]) for midi in extremes])
    axes.margins(y=0.12)
    axes.spines["bottom"].set_visible(False)
    plotting.set_axis_labels(axes, "", "Pitch")


def plot_overview(name: str, melody: ScoredMelody, model_names: dict[str, str]) -> FigureBlock:
    """Plot each model's mean over consecutive windows of `melody`, as the figure `name`."""
    window_count = min(_MAX_WINDOW_COUNT, len(melody.notes) // _MIN_WINDOW_SIZE)

    def compute_window_means(column: str) -> list[float]:
        windows = np.array_split(melody.notes[column].to_numpy(), window_count)
        return [window.mean() for window in windows]

    figure, axes = plotting.create_single_plot("Note", "Information content (bits)")
    legend_entries = []
    for (suffix, model_name), style in zip(model_names.items(), SERIES_STYLES, strict=False):
        options = style.get_filled_options(zorder=3)
        if suffix:
            options = style.get_hollow_options(linewidth=0.6, markersize=3)
        axes.plot(compute_window_means("number"), compute_window_means(f"ic{suffix}"), **options)
        legend_entries.append((model_name, options))
    axes.set_ylim(bottom=0)
    plotting.add_legend(figure, legend_entries, column_count=3)
    window_size = formatting.format_count(round(len(melody.notes) / window_count), "note")
    caption = f"The whole melody under each model, as means over windows of about {window_size}."
    return plotting.create_figure_block(name, figure, caption)


def plot_work_means(
    rows: list[Row], model_names: dict[str, str], sample_description: str
) -> FigureBlock:
    """Plot the cumulative distribution of the mean information content in `rows`, by model."""
    figure, axes = plotting.create_single_plot(
        "Mean information content (bits)", "Works at or below it (%)"
    )
    legend_entries = []
    for (suffix, model_name), style in zip(model_names.items(), SERIES_STYLES, strict=False):
        plotting.draw_cumulative_distribution(axes, get_column(rows, f"ic{suffix}"), style)
        legend_entries.append((model_name, style.get_filled_options()))
    plotting.add_legend(figure, legend_entries, column_count=3)
    caption = "The works' means under each model: the further left, the more predictable."
    return plotting.create_figure_block("surprisal-by-work", figure, caption, sample_description)
