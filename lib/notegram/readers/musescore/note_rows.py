"""Converts MIDI pitches and tonal pitch classes to spelled notes, as rows of `NOTE_FIELDS`."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from notegram.array_types import BoolArray, IntArray
from notegram.music import pitch
from notegram.music.score import GRACE
from notegram.readers.musescore.events import CHORD, GRACE_AFTER, NOT_GRACE
from notegram.readers.musescore.layout import Layout
from notegram.readers.musescore.noteheads import NO_TPC, Noteheads
from notegram.readers.musescore.parts import Instrument
from notegram.readers.musescore.pitch_context import Ottava
from notegram.readers.notation import UNPITCHED_EXCLUDED, WarningLog
from notegram.readers.xml_query import expand_rows

_TPC_OF_C = 14
_FIFTH = pitch.encode_interval(4, 7)


class Staff(NamedTuple):
    """What the pitches of one staff depend on."""

    part_number: int
    instruments: list[Instrument]
    """Sorted by onset; the first plays from the start."""
    ottavas: list[Ottava]


def build_note_rows(
    layout: Layout,
    noteheads: Noteheads,
    times: tuple[IntArray, IntArray],
    staves: list[Staff],
    shows_concert_pitch: bool,
    warnings: WarningLog,
) -> tuple[IntArray, IntArray]:
    """Return the rows of the pitched notes, and the staff index of each.

    Args:
        layout: The events.
        noteheads: The noteheads of its chords.
        times: The onset and the duration of each event.
        staves: One for each staff of `layout`.
        shows_concert_pitch: Whether the score is displayed at concert pitch.
        warnings: Receives warnings.
    """
    events = noteheads.events
    runs, onsets, graces = layout.event_runs[events], times[0][events], layout.graces[events]
    staff_indices = layout.run_staves[runs]
    parts, intervals, is_drum, octaves = _look_up_staves(staves, staff_indices, onsets)
    written, sounding, is_spelled = _spell_pitches(noteheads, intervals, shows_concert_pitch)
    if not (is_spelled | is_drum).all():
        warnings.add("notes without a valid spelling were given the default one")
    if (is_after := graces == GRACE_AFTER).any():
        onsets[is_after] += _get_main_chord_durations(layout, times[1], events[is_after])
    voices = layout.run_voices[runs] if layout.has_voices else layout.named_voices[events].clip(1)
    shifts = octaves * pitch.OCTAVE
    flags = noteheads.tie_flags | GRACE * (graces != NOT_GRACE)
    columns = [parts, voices, onsets, times[1][events], written + shifts, sounding + shifts, flags]
    rows = np.array(columns).T
    if not is_drum.any() and onsets.min(initial=0) >= 0:
        return rows, staff_indices
    if is_drum.any():
        warnings.add(UNPITCHED_EXCLUDED)
    if onsets.min() < 0:
        warnings.add("notes before the start of the score were excluded")
    is_included = (is_drum == 0) & (onsets >= 0)
    return rows[is_included], staff_indices[is_included]


def _look_up_staves(staves: list[Staff], staff_indices: IntArray, onsets: IntArray) -> IntArray:
    """Return four rows: each note's part number, transposition, drum flag and octave shift."""
    rows = [(staff.part_number, *staff.instruments[0][1:], 0) for staff in staves]
    result = expand_rows(rows, 4, staff_indices)
    starts = staff_indices.searchsorted(np.arange(len(staves) + 1)).tolist()
    for staff, (start, end) in zip(staves, pairwise(starts), strict=True):
        if len(staff.instruments) > 1:
            instruments = np.array(staff.instruments, np.int64)
            indices = instruments[1:, 0].searchsorted(onsets[start:end], "right")
            result[1:3, start:end] = instruments[indices, 1:].T
        if staff.ottavas:
            result[3, start:end] = _compute_octave_shifts(staff.ottavas, onsets[start:end])
    return result


def _compute_octave_shifts(ottavas: list[Ottava], onsets: IntArray) -> IntArray:
    """Return the octaves by which each note is moved. A line ends any line that it overlaps."""
    lines = np.array([(0, 0, 0), *sorted(ottavas)], np.int64)
    _, ends, octaves = lines[lines[1:, 0].searchsorted(onsets, "right")].T
    return octaves * (onsets < ends)


def _get_main_chord_durations(layout: Layout, durations: IntArray, graces: IntArray) -> IntArray:
    """Return the duration of the chord that each of `graces` follows but is stored before."""
    chords = ((layout.kinds == CHORD) & (durations > 0)).nonzero()[0]
    # Past the last chord, use a grace note, whose duration is 0.
    main_chords = np.append(chords, graces[0])[chords.searchsorted(graces)]
    return durations[main_chords] * (layout.event_runs[main_chords] == layout.event_runs[graces])


def _spell_pitches(
    noteheads: Noteheads, intervals: IntArray, shows_concert_pitch: bool
) -> tuple[IntArray, IntArray, BoolArray]:
    """Return the written and sounding pitch codes, and whether the stored spelling is valid."""
    midi, tpc, fifths = noteheads.midi, noteheads.tpc, pitch.get_fifths(intervals)
    written_midi = midi - pitch.get_midi_number(intervals)
    is_spelled = _is_valid_spelling(tpc, midi)
    if not is_spelled.all():
        tpc = np.where(is_spelled, tpc, _get_default_tpc(midi))
    is_written_spelled = _is_valid_spelling(noteheads.written_tpc, written_midi)
    written_tpc = np.where(is_written_spelled, noteheads.written_tpc, tpc - fifths)
    if not shows_concert_pitch:  # then the hidden spelling of an untransposed note may be stale
        tpc = np.where(fifths == 0, written_tpc, tpc)
    return _encode_pitches(written_midi, written_tpc), _encode_pitches(midi, tpc), is_spelled


def _is_valid_spelling(tpc: IntArray, midi: IntArray) -> BoolArray:
    return (tpc != NO_TPC) & ((midi - 7 * (tpc - _TPC_OF_C)) % 12 == 0)


def _get_default_tpc(midi: IntArray) -> IntArray:
    """Choose among the twelve fifths from E flat to G sharp."""
    return (7 * midi + 3) % 12 - 3 + _TPC_OF_C


def _encode_pitches(midi: IntArray, tpc: IntArray) -> IntArray:
    """Return pitch codes, as a number of fifths plus a number of octaves from the lowest C."""
    fifths = tpc - _TPC_OF_C
    return fifths * _FIFTH + (midi - 7 * fifths) // 12 * pitch.OCTAVE
