"""Combines noteheads and their timing into rows of `NOTE_FIELDS`."""

from itertools import pairwise

import numpy as np

from notegram.array_types import BoolArray, IntArray
from notegram.readers.musicxml.attributes import PartAttributes
from notegram.readers.musicxml.layout import Layout
from notegram.readers.musicxml.noteheads import UNSTATED_VOICE, Noteheads
from notegram.readers.notation import DUPLICATE_STAFF_EXCLUDED, WarningLog


def exclude_duplicate_tablature(
    layout: Layout,
    parts: list[PartAttributes],
    noteheads: Noteheads,
    onsets: IntArray,
    warnings: WarningLog,
) -> None:
    """Exclude a tablature staff if all its notes also occur on other staves of its part."""
    for part, (start, end) in zip(parts, pairwise(layout.part_event_starts), strict=True):
        for staff in part.tablature_staves:
            events = start + noteheads.is_included[start:end].nonzero()[0]
            sounding = noteheads.written[events] + noteheads.intervals[events]
            is_on_staff = noteheads.staves[events] == staff
            if _is_duplicate_staff(np.column_stack([onsets[events], sounding]), is_on_staff):
                noteheads.is_included[events[is_on_staff]] = False
                warnings.add(DUPLICATE_STAFF_EXCLUDED)
                break


def build_note_rows(
    layout: Layout, noteheads: Noteheads, onsets: IntArray, durations: IntArray
) -> tuple[IntArray, dict[int, int]]:
    """Return the rows of the included notes, and the number of lyrics by part number.

    Args:
        layout: The events.
        noteheads: Their pitches and voices.
        onsets: (event_count,) Ticks from the start of the score.
        durations: (event_count,) Ticks.
    """
    events = noteheads.is_included.nonzero()[0]
    part_starts = events.searchsorted(layout.part_event_starts)
    parts = np.arange(1, len(part_starts)).repeat(part_starts[1:] - part_starts[:-1])
    voices, written = noteheads.voices[events], noteheads.written[events]
    if voices.min(initial=1) <= 0:
        for start, end in pairwise(part_starts):
            _number_voices(voices[start:end])
    sounding = written + noteheads.intervals[events]
    times = onsets[events], durations[events]
    rows = np.array([parts, voices, *times, written, sounding, noteheads.flags[events]]).T
    lyric_counts = np.bincount(parts, noteheads.has_lyric[events]).tolist()
    return rows, {part: int(count) for part, count in enumerate(lyric_counts) if count}


def _is_duplicate_staff(notes: IntArray, is_on_staff: BoolArray) -> bool:
    staff_notes = set(map(tuple, notes[is_on_staff].tolist()))
    return bool(staff_notes) and staff_notes <= set(map(tuple, notes[~is_on_staff].tolist()))


def _number_voices(voices: IntArray) -> None:
    """Give a chord's notes the voice of its first note, and named voices unused numbers."""
    stated_indices = np.where(voices == UNSTATED_VOICE, 0, np.arange(len(voices)))
    voices[:] = voices[np.maximum.accumulate(stated_indices)]
    is_named = voices <= 0
    if is_named.any():
        _, first, names = np.unique(voices[is_named], return_index=True, return_inverse=True)
        voices[is_named] = voices.max(initial=0) + 1 + first.argsort().argsort()[names]
