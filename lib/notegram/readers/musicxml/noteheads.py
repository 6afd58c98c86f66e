"""Reads each `<note>` except its timing: pitch, staff, voice, ties, and whether it sounds."""

import zlib
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from notegram.errors import ReadError
from notegram.music import pitch
from notegram.music.score import GRACE, TIE_START, TIE_STOP
from notegram.music.spelling import MAX_ALTER
from notegram.readers.musicxml.attributes import PartAttributes, StaffContext, parse_staff_number
from notegram.readers.musicxml.layout import Layout
from notegram.readers.notation import (
    CUES_EXCLUDED,
    DUPLICATE_STAFF_EXCLUDED,
    MICROTONES_ROUNDED,
    NOTE_EXCLUDED,
    UNPITCHED_EXCLUDED,
    WarningLog,
)
from notegram.readers.xml_numbers import parse_integer, parse_number
from notegram.readers.xml_query import Fields, Query, expand_rows

UNSTATED_VOICE = 0
"""The voice of a chord note that has no `<voice>`."""

_PITCH_QUERY = Query({"note": "pitch/step pitch/octave pitch/alter"})
_MARKS_QUERY = Query(
    {
        "note": "voice staff chord? rest? lyric/text? tie/@type notations/tied/@type "
        "grace? cue? unpitched? @print-object"
    }
)
_TIE_FLAGS = {"start": TIE_START, "stop": TIE_STOP, "continue": TIE_START | TIE_STOP}


class _Marks(NamedTuple):
    values: tuple[int, int, int, bool, bool]
    """The staff, the voice, the flags, whether it has a lyric, and whether it is included."""
    warning: str = ""
    defect: str = ""


class _Pitch(NamedTuple):
    code: int
    is_microtonal: bool = False
    defect: str = ""


class Noteheads:
    """Arrays with one value for each event of a `Layout`, meaningful for the included notes."""

    def __init__(
        self,
        layout: Layout,
        parts: list[PartAttributes],
        includes_visible_cues: bool,
        warnings: WarningLog,
    ) -> None:
        """Read the notes; `includes_visible_cues` treats a printed `<cue/>` as a small note."""
        self._layout = layout
        self._warnings = warnings
        records = _MARKS_QUERY.read_records(layout.document, layout.event_nodes)
        marks = [_parse_marks(record, includes_visible_cues) for record in records.distinct]
        for index, (_, warning, defect) in enumerate(marks):
            if warning:
                warnings.add(warning)
            if defect:
                warnings.add_defect(defect, layout.format_location(records.find_first(index)))
        columns = expand_rows([mark.values for mark in marks], 5, records.ids)
        self.staves, self.voices, self.flags, self.has_lyric, is_included = columns
        self.is_included = is_included.astype(bool)
        self.intervals = np.zeros(len(records.ids), np.int64)
        """From written to sounding pitch."""
        for part, part_end in zip(parts, layout.part_event_starts[1:], strict=True):
            ends = [*(event for event, _ in part.contexts[1:]), part_end]
            for (start, context), end in zip(part.contexts, ends, strict=True):
                self._apply_context(context, slice(start, end))
        self.written = np.zeros(len(records.ids), np.int64)
        self._read_pitches()

    def _apply_context(self, context: StaffContext, events: slice) -> None:
        for staff, interval in sorted(context.intervals.items()):  # `ALL_STAVES` comes first
            self.intervals[events][self.staves[events] == staff if staff else ...] = interval
        for staves, warning in (
            (context.alternate_staves, DUPLICATE_STAFF_EXCLUDED),
            (context.percussion_staves, UNPITCHED_EXCLUDED),
        ):
            for staff in staves:
                is_excluded = self.is_included[events] & (self.staves[events] == staff)
                if is_excluded.any():
                    self.is_included[events] &= ~is_excluded
                    self._warnings.add(warning)

    def _read_pitches(self) -> None:
        events = self.is_included.nonzero()[0]
        records = _PITCH_QUERY.read_records(self._layout.document, self._layout.event_nodes[events])
        pitches = list(map(_parse_pitch, records.distinct))
        codes, is_microtonal, defects = zip(*pitches, strict=True) if pitches else ((), (), ())
        self.written[events] = np.array(codes, np.int64)[records.ids]
        if any(is_microtonal):
            self._warnings.add(MICROTONES_ROUNDED)
        if any(defects):
            is_invalid = np.array(list(map(bool, defects)))[records.ids]
            self.is_included[events[is_invalid]] = False
            for event, index in zip(events[is_invalid], records.ids[is_invalid], strict=True):
                self._warnings.add_defect(defects[index], self._layout.format_location(event))


@lru_cache(maxsize=4096)
def _parse_marks(record: bytes, includes_visible_cues: bool) -> _Marks:
    note = _MARKS_QUERY.parse_record(record)
    if not record:
        return _Marks((0, 0, 0, False, False))
    try:
        staff, defect = parse_staff_number(note.get_text("staff") or "1"), ""
    except ReadError as error:
        staff, defect = 1, f"{error}, so staff 1 was used"
    flags = GRACE * ("grace" in note)
    for tie_type in note.get("tie/@type", []) + note.get("notations/tied/@type", []):
        flags |= _TIE_FLAGS.get(tie_type, 0)
    warning = "" if "rest" in note else _get_exclusion_reason(note, includes_visible_cues)
    is_included = "rest" not in note and not warning
    values = staff, _parse_voice(note), flags, "lyric/text" in note, is_included
    return _Marks(values, warning, defect)


def _get_exclusion_reason(note: Fields, includes_visible_cues: bool) -> str:
    if "cue" in note and not (includes_visible_cues and note.get_text("@print-object") != "no"):
        return CUES_EXCLUDED
    return UNPITCHED_EXCLUDED if "unpitched" in note else ""


def _parse_voice(note: Fields) -> int:
    """Return the voice's number, or a negative hash if its name is not a number."""
    name = note.get_text("voice")
    if not name:
        return UNSTATED_VOICE if "chord" in note else 1
    if name.isdecimal() and len(name) <= 3 and int(name):
        return int(name)
    return -1 - zlib.crc32(name.encode())


@lru_cache(maxsize=1024)
def _parse_pitch(record: bytes) -> _Pitch:
    note = _PITCH_QUERY.parse_record(record)
    step, alter = note.get_text("pitch/step"), note.get_text("pitch/alter")
    try:
        if len(step) != 1 or step.upper() not in pitch.LETTERS:
            raise ReadError(f"<step> is {step[:40]!r}, not a letter from A to G")
        semitones = parse_number(alter or "0", "<alter>")
        if abs(semitones) > MAX_ALTER:
            raise ReadError(f"<alter> is {alter}, more than {MAX_ALTER} semitones")
        octave = parse_integer(note.get_text("pitch/octave"), "<octave>", -1, 9)
    except ReadError as error:
        return _Pitch(0, defect=f"{error}, so {NOTE_EXCLUDED}")
    rounded = int(semitones)  # towards the natural, which is where a quarter tone goes
    if 2 * abs(semitones - rounded) > 1:
        rounded += 1 if semitones > 0 else -1
    code = pitch.encode_pitch(pitch.LETTERS.index(step.upper()), rounded, octave)
    return _Pitch(code, rounded != semitones)
