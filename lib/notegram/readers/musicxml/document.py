"""Assembles the parts of a MusicXML document into a `Score`."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from notegram.array_types import IntArray
from notegram.music.score import DeclaredKey, Piece, Score
from notegram.readers.musicxml import barlines
from notegram.readers.musicxml.attributes import PartAttributes, read_attributes
from notegram.readers.musicxml.barlines import Timeline
from notegram.readers.musicxml.header import exports_small_notes_as_cues, read_header
from notegram.readers.musicxml.layout import Layout
from notegram.readers.musicxml.note_rows import build_note_rows, exclude_duplicate_tablature
from notegram.readers.musicxml.noteheads import Noteheads
from notegram.readers.musicxml.staff_metres import StaffAligner
from notegram.readers.musicxml.timing import StretchRatios, Timing, list_scale_changes
from notegram.readers.notation import WarningLog, create_concert_key, select_majority_keys
from notegram.readers.text_ticks import parse_with_exact_ticks
from notegram.readers.xml_tree import parse_xml
from notegram.readers.zip_container import extract_document
lazy from notegram.readers.mei import parse_mei

_MUSICXML_ROOTS = ("score-partwise", "score-timewise")
_MEI_ROOTS = ("mei", "meiCorpus")


def parse_musicxml(data: bytes, encoding: str | None = None) -> Sequence[Piece]:
    """Parse a MusicXML file, plain or compressed, into one score.

    Args:
        data: The file's content.
        encoding: The XML's encoding, or None to detect it.
    """
    document = extract_document(data, (".musicxml", ".xml"), encoding)
    root = parse_xml(document.data, _MUSICXML_ROOTS + _MEI_ROOTS, document.encoding)
    if root.name in _MEI_ROOTS:  # MEI files often have the suffix .xml too
        return parse_mei(document.data, document.encoding)
    layout = Layout(root)
    score = parse_with_exact_ticks(partial(_read_music, layout, exports_small_notes_as_cues(root)))
    read_header(root, layout.part_ids, score)
    score.encoding = document.encoding
    score.warnings += document.warnings
    return [score]


def _read_music(layout: Layout, includes_visible_cues: bool, resolution: int) -> Score:
    return _ScoreBuilder(layout, includes_visible_cues, resolution).build_score()


class _ScoreBuilder:
    """Reads the music at one tick resolution."""

    def __init__(self, layout: Layout, includes_visible_cues: bool, resolution: int) -> None:
        self._layout = layout
        self._resolution = resolution
        self._warnings = WarningLog()
        self._parts = read_attributes(layout, resolution, self._warnings)
        self._noteheads = Noteheads(layout, self._parts, includes_visible_cues, self._warnings)

    def build_score(self) -> Score:
        layout, noteheads, warnings = self._layout, self._noteheads, self._warnings
        timing, timelines = self._time_aligned_parts()
        part_barlines = barlines.compute_barlines(timelines, self._resolution, warnings)
        cell_onsets = []
        for timeline in timelines:
            cell_onsets += part_barlines[timeline][: len(timeline.lengths)]
        onsets = np.array(cell_onsets, np.int64)[layout.event_cells] + timing.onsets
        exclude_duplicate_tablature(layout, self._parts, noteheads, onsets, warnings)
        rows, lyric_counts = build_note_rows(layout, noteheads, onsets, timing.durations)
        longest = max(timelines, key=lambda timeline: len(timeline.lengths), default=None)
        bar_onsets = part_barlines[longest] if longest else [0]
        pickup_gap = max(longest.metres[0] - bar_onsets[1], 0) if longest and longest.metres else 0
        return Score(
            divisions=self._resolution,
            notes=rows.ravel(),
            bar_onsets=bar_onsets[:-1],
            bar_numbers=layout.get_bar_numbers(first_number=0 if pickup_gap else 1),
            pickup_gap=pickup_gap,
            keys=select_majority_keys(
                (part.is_transposing, _get_concert_keys(part, onsets))
                for part, timeline in zip(self._parts, timelines, strict=True)
                if timeline.note_count
            ),
            lyric_counts=lyric_counts,
            warnings=warnings.get_messages(),
        )

    def _time_aligned_parts(self) -> tuple[Timing, list[Timeline]]:
        """Time the parts, and again with stretching if they have different metres."""
        warnings = WarningLog()  # dropped if the parts are timed again
        timing, timelines = self._time_parts({}, None, warnings)
        metres = barlines.compute_score_metres(timelines)
        if not metres or self._layout.has_non_controlling_bars():
            self._warnings.extend(warnings)
            return timing, timelines
        targets = barlines.compute_stretch_targets(timelines, metres)
        ratios = {
            first_cell + bar: (target, timeline.metres[bar])
            for first_cell, timeline, part_targets in zip(
                self._layout.part_cell_starts, timelines, targets, strict=False
            )
            for bar, target in enumerate(part_targets)
            if target
        }
        return self._time_parts(ratios, metres, self._warnings)

    def _time_parts(
        self, ratios: StretchRatios, score_metres: list[int] | None, warnings: WarningLog
    ) -> tuple[Timing, list[Timeline]]:
        layout, noteheads = self._layout, self._noteheads
        scale_changes = list_scale_changes(layout, self._parts, self._resolution, ratios)
        timing = Timing(layout, scale_changes, warnings)
        noteheads.is_included[timing.unknown_events] = False
        cell_count = layout.part_cell_starts[-1]
        note_counts = np.bincount(layout.event_cells[noteheads.is_included], minlength=cell_count)
        columns = timing.content_ends.tolist(), timing.note_ends.tolist(), note_counts.tolist()
        timelines = []
        for index, (start, end) in enumerate(pairwise(layout.part_cell_starts)):
            part = self._parts[index]
            metres = part.get_bar_metres(1, end - start)
            timelines.append(Timeline(metres, *(column[start:end] for column in columns)))
            if part.has_staff_metres():
                events = np.arange(*layout.part_event_starts[index : index + 2])
                bars, staves = layout.event_cells[events] - start, noteheads.staves[events]
                StaffAligner(timing, events, bars, staves).align_staves(
                    timelines[-1], part, warnings
                )
            timelines[-1].metres = score_metres or timelines[-1].metres
        self._correct_bar_lengths(timing, timelines)
        return timing, timelines

    def _correct_bar_lengths(self, timing: Timing, timelines: list[Timeline]) -> None:
        """Give a bar its metre's length if only rounding or an unknown duration makes it differ."""
        for cell, division in timing.division_by_rounded_cell.items():
            part, bar = self._layout.locate_cell(cell)
            metre, lengths = timelines[part].metres[bar], timelines[part].lengths
            if abs(lengths[bar] - metre) < division:
                lengths[bar] = metre
        for event in timing.unknown_events:
            part, bar = self._layout.locate_event(event)
            timeline = timelines[part]
            timeline.lengths[bar] = max(timeline.lengths[bar], timeline.metres[bar])


def _get_concert_keys(part: PartAttributes, onsets: IntArray) -> list[DeclaredKey]:
    return [
        create_concert_key(int(onsets[event]), *key, part.get_context(event).get_interval(1))
        for event, key in part.keys.items()
    ]
