"""The report section that shows which notes were taken as the melody."""

from collections import Counter
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from notegram.report import formatting, plotting
from notegram.report.html import Block, FigureBlock, Section, Table
from notegram.report.result_reader import Row, StoredResult, get_table_path, group_rows
from notegram.report.works import format_work_name
from notegram.storage import parquet

_PANEL_HEIGHT = 2.0
_MAX_COLOR_COUNT = 4
_OTHER_NOTE_COLOR = "#cccccc"
_RULE_DESCRIPTIONS = {
    "auto": "the sung line where there is one, and otherwise the notes that a model chose",
    "lead": "the top line of the first part with lyrics, or else of the first part",
    "parts": "the top line of every part",
}


def get_excerpts_path(analysis_name: str) -> str:
    """Return the path, in the output directory, of the notes that the piano rolls show."""
    return get_table_path(f"{analysis_name}_excerpts")


def build_melody_section(result: StoredResult) -> Section | None:
    """Return the section, or None if `result` has only single lines or predates the summary."""
    summary = result.record.get("melody_parts")
    if not summary:
        return None
    works = formatting.format_count(summary["works"], "work")
    scope = f"a sample of {works}" if summary["is_sample"] else f"the {works}"
    rule = _RULE_DESCRIPTIONS[result.settings["melody"]]
    if part := result.settings.get("part"):
        rule = f"the top line of the part “{part}”"
    introduction = (
        f"This section covers {scope} with more than a single line. The melody is {rule}. "
        "To choose other notes, use --part, --melody or a metadata column melody_part."
    )
    blocks: list[Block] = [introduction, _build_part_table(summary), _draw_piano_rolls(result)]
    return Section("Where the melodies come from", blocks)


def _build_part_table(summary: dict[str, Any]) -> Table:
    rows = list(summary["parts"])
    if other_count := summary["notes"] - sum(row["notes"] for row in rows):
        rows.append({"name": "All other parts", "notes": other_count, "works": None})
    return Table.from_rows(
        "Melody notes by part.",
        rows,
        {"Part": lambda row: formatting.truncate_middle(row["name"])},
        {
            "Notes": lambda row: formatting.format_integer(row["notes"]),
            "Share": lambda row: formatting.format_percent(row["notes"], summary["notes"]),
            "Works": lambda row: formatting.format_integer(row["works"]),
        },
    )


def _draw_piano_rolls(result: StoredResult) -> FigureBlock:
    notes = parquet.read_table(result.get_uri(get_excerpts_path(result.name))).to_pylist()
    excerpts = list(group_rows(notes, "work_id").values())
    figure = plotting.create_figure(_PANEL_HEIGHT * len(excerpts) + 0.2)
    for index, excerpt in enumerate(reversed(excerpts)):
        bottom = 0.45 + index * _PANEL_HEIGHT
        axes = plotting.add_axes(figure, 0.45, bottom, plotting.FIGURE_WIDTH - 0.55, 1.3)
        _draw_piano_roll(axes, excerpt)
        plotting.set_axis_labels(axes, "" if index else "Time (quarter notes)", "")
    return plotting.create_figure_block(
        f"{result.name}-piano-rolls",
        figure,
        "The start of the melody in a few works.",
        "Melody notes are thick and coloured by part; the other notes are thin and grey.",
    )


def _draw_piano_roll(axes: Axes, notes: list[Row]) -> None:
    onset, duration, midi = (plotting.get_column(notes, n) for n in ("onset", "duration", "midi"))
    part_counts = Counter(note["melody_part"] for note in notes if note["melody_part"])
    names = [name for name, _ in part_counts.most_common()]
    labels = [plotting.format_label(name, 18) for name in names]
    if len(names) > _MAX_COLOR_COUNT:
        labels[_MAX_COLOR_COUNT - 1 :] = ["Other parts"]
    color_indices = {name: min(index, len(labels) - 1) for index, name in enumerate(names)}
    series = np.array([color_indices.get(note["melody_part"], -1) for note in notes])

    def draw_notes(index: int, color: str, width: float) -> Any:
        mask = series == index
        ends = onset[mask] + 0.9 * duration[mask]  # the gap separates repeated notes
        return axes.hlines(midi[mask], onset[mask], ends, color=color, linewidth=width)

    draw_notes(-1, _OTHER_NOTE_COLOR, 1.2)
    handles = [draw_notes(i, plotting.SERIES_STYLES[i].color, 2.6) for i in range(len(labels))]
    axes.legend(
        handles,
        labels,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=_MAX_COLOR_COUNT,
        borderaxespad=0,
        borderpad=0.1,
    )
    axes.set_title(plotting.format_label(format_work_name(notes[0]), 80), loc="left", pad=15)
    octaves = range(int(midi.min()) // 12, int(midi.max()) // 12 + 2)
    axes.set_yticks([12 * octave for octave in octaves], [f"C{octave - 1}" for octave in octaves])
    axes.set_ylim(12 * octaves[0] - 1, 12 * octaves[-1])
    axes.set_xlim(onset.min(), onset.max() + duration[onset.argmax()])
