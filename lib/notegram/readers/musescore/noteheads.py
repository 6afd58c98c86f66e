"""Reads the `<Note>` elements of all chords into arrays."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from notegram.array_types import IntArray
from notegram.errors import ReadError
from notegram.music.score import TIE_START, TIE_STOP
from notegram.readers.musescore.events import CHORD
from notegram.readers.musescore.layout import Layout
from notegram.readers.notation import CUES_EXCLUDED, NOTE_EXCLUDED, WarningLog
from notegram.readers.xml_numbers import parse_integer
from notegram.readers.xml_query import Query, expand_rows
from notegram.readers.xml_tree import Document

NO_TPC = 99
_MIN_TPC, _MAX_TPC = -8, 40  # F triple flat and B triple sharp

_QUERY = Query(
    {
        "Note": "pitch tpc tpc2 Spanner/@type Spanner/prev? Spanner/Tie? small play "
        "Tie? Tie/startElement?"
    }
)
_TIE_ID_QUERY = Query({"Note": "eid Tie/startElement Tie/endElement"})


class Noteheads(NamedTuple):
    """Arrays with one value per notehead, in document order."""

    events: IntArray
    """The index of the notehead's chord."""
    midi: IntArray
    tpc: IntArray
    """The tonal pitch class, a position on the line of fifths, at concert pitch; or `NO_TPC`."""
    written_tpc: IntArray
    tie_flags: IntArray


class _Note(NamedTuple):
    values: tuple[int, int, int, int, bool, bool] = (0, 0, 0, 0, False, False)
    """The last four fields of `Noteheads`, whether it is small, and whether it is muted."""
    has_tie_by_id: bool = False
    defect: str = ""


def read_noteheads(layout: Layout, warnings: WarningLog) -> Noteheads:
    """Return the noteheads of `layout`, except cues and those with an invalid pitch."""
    chords = (layout.kinds == CHORD).nonzero()[0]
    nodes, chord_indices = _QUERY.select_children(layout.document, layout.event_nodes[chords])
    events = chords[chord_indices]
    records = _QUERY.read_records(layout.document, nodes)
    notes = list(map(_parse_note, records.distinct))
    *columns, is_small, is_muted = expand_rows([note.values for note in notes], 6, records.ids)
    noteheads = Noteheads(events, *columns)
    if any(note.has_tie_by_id for note in notes):
        noteheads.tie_flags[:] |= _read_ties_by_id(layout.document, nodes)
    is_excluded = (is_muted & (is_small | layout.is_small[events])).astype(bool)
    if is_excluded.any():
        warnings.add(CUES_EXCLUDED)
    if any(note.defect for note in notes):
        is_invalid = np.array([bool(note.defect) for note in notes])[records.ids]
        is_excluded |= is_invalid
        for event, index in zip(events[is_invalid], records.ids[is_invalid], strict=True):
            warnings.add_defect(notes[index].defect, layout.format_location(event))
    if is_excluded.any():
        return Noteheads(*(column[~is_excluded] for column in noteheads))
    return noteheads


def _read_ties_by_id(document: Document, nodes: IntArray) -> IntArray:
    """Return the tie flags of `nodes` in version 5, where a tie names the ids of its two notes."""
    notes = _TIE_ID_QUERY.read_records(document, nodes).parse_each(_TIE_ID_QUERY.parse_record)
    start_ids = {text for note in notes for text in note.get("Tie/startElement", ()) if text}
    stop_ids = {text for note in notes for text in note.get("Tie/endElement", ()) if text}
    ids = [note.get_text("eid") for note in notes]
    return np.array([TIE_START * (id in start_ids) | TIE_STOP * (id in stop_ids) for id in ids])


@lru_cache(maxsize=4096)
def _parse_note(record: bytes) -> _Note:
    fields = _QUERY.parse_record(record)
    try:
        midi = parse_integer(fields.get_text("pitch"), "<pitch>", 0, 127)
    except ReadError as error:
        return _Note(defect=f"{error}, so {NOTE_EXCLUDED}")
    has_tie_by_id = "Tie/startElement" in fields
    starts_tie = "Spanner/Tie" in fields or ("Tie" in fields and not has_tie_by_id)
    tie_flags = TIE_START * starts_tie | TIE_STOP * _has_tie_stop(record)
    spellings = _parse_tpc(fields.get_text("tpc")), _parse_tpc(fields.get_text("tpc2"))
    is_small, is_muted = fields.get_text("small") == "1", fields.get_text("play") == "0"
    return _Note((midi, *spellings, tie_flags, is_small, is_muted), has_tie_by_id)


def _has_tie_stop(record: bytes) -> bool:
    """Return whether a `<Spanner>` of type `Tie`, not a glissando, has a `<prev>`."""
    spanner_type = ""
    for path, text in _QUERY.list_items(record):
        if path == "Spanner/@type":
            spanner_type = text
        elif path == "Spanner/prev" and spanner_type == "Tie":
            return True
    return False


def _parse_tpc(text: str) -> int:
    try:
        return parse_integer(text, "<tpc>", _MIN_TPC, _MAX_TPC) if text else NO_TPC
    except ReadError:  # the caller spells the note from its pitch, with a warning
        return NO_TPC
