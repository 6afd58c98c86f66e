"""The chunk structure of a Standard MIDI File."""

import struct
from typing import NamedTuple

import numpy as np

from notegram.algorithms.deferred_jit import DeferredKernel
from notegram.array_types import IntArray
from notegram.errors import ReadError
from notegram.limits import MAX_NOTES
from notegram.readers.midi import track_kernel as kernel

TRACK_NAME, INSTRUMENT_NAME, LYRIC, PORT = 0x03, 0x04, 0x05, 0x21
TEMPO, TIME_SIGNATURE, KEY_SIGNATURE = 0x51, 0x58, 0x59

_MAX_WRAPPER_BYTES = 256  # RIFF and MacBinary put their own header first.
_END_OF_TRACK = b"\xff\x2f\x00"
_INTERPRETATION_COST = 4  # per byte, relative to XML
_TRACK_ERRORS = {
    kernel.TRUNCATED_EVENT: "is incomplete or has an invalid length",
    kernel.MISSING_STATUS: "has no status byte",
    kernel.INVALID_STATUS: "has a status byte that is invalid in a file",
}

type Events = dict[int, list[tuple[int, bytes]]]
"""The tick and data of a track's events, by the `KIND` of `track_kernel`."""


class MidiFile(NamedTuple):
    """The decoded content of a file."""

    format: int
    division: int
    """Ticks per quarter note; if negative, a frame rate and ticks per frame."""
    notes: IntArray
    """In track order, shape `(note_count, track_kernel.NOTE_COLUMN_COUNT)`."""
    tracks: list[Events]
    warnings: list[str]


def decode_file(data: bytes) -> MidiFile:
    """Decode the file `data`. A track with an invalid event is read up to that event.

    Raises:
        ReadError: If the file is not MIDI, is truncated, or is invalid before its first note.
    """
    header = data.find(b"MThd", 0, _MAX_WRAPPER_BYTES)
    if header < 0:
        raise ReadError("not a MIDI file: it does not start with MThd")
    if len(data) < header + 14:
        raise ReadError("the file is truncated in its header")
    size, format, declared_count, division = struct.unpack_from(">IHHh", data, header + 4)
    if size < 6 or format > 2:
        raise ReadError(f"the header is invalid: format={format}, length={size}")
    warnings: list[str] = []
    spans = _find_tracks(data, header + 8 + size, declared_count, warnings)
    if not spans:
        raise ReadError("the file has no tracks")
    if len(spans) < declared_count:
        warnings.append(f"the header declares {declared_count} tracks, but {len(spans)} exist")
    return MidiFile(format, division, *_decode_tracks(data, spans, warnings), warnings)


def _find_tracks(
    data: bytes, offset: int, declared_count: int, warnings: list[str]
) -> list[tuple[int, int]]:
    """Return the start and end offset of the events of each track."""
    spans: list[tuple[int, int]] = []
    while len(spans) < declared_count or data.startswith(b"MTrk", offset):
        chunk_type, start = data[offset : offset + 4], offset + 8
        end = start + int.from_bytes(data[offset + 4 : start])
        if chunk_type == b"MTrk":
            if end > len(data) and not data.endswith(_END_OF_TRACK):
                raise ReadError(f"the file is truncated in track {len(spans) + 1}")
            if not data.endswith(_END_OF_TRACK, start, end) or end > len(data):
                end = _correct_track_end(data, start, end, len(spans) + 1, warnings)
            spans.append((start, end))
        elif end > len(data) or not chunk_type.isalnum():  # Other valid chunks are skipped.
            end = data.find(b"MTrk", offset)
            if end < 0:
                break
            warnings.append(f"skipped invalid bytes before track {len(spans) + 1}")
        offset = end
    return spans


def _correct_track_end(
    data: bytes, start: int, declared_end: int, track_number: int, warnings: list[str]
) -> int:
    """Return the end of a track whose declared length does not lead to an end-of-track event."""
    if declared_end == len(data) or data.startswith(b"MTrk", declared_end):
        return declared_end
    next_track = data.find(b"MTrk", start)
    end = len(data) if next_track < 0 else next_track
    if not data.endswith(_END_OF_TRACK, start, end):
        warnings.append(f"track {track_number} has no end event, so it may be incomplete")
        return min(declared_end, end)
    warnings.append(f"the length of track {track_number} is wrong; read it up to its end event")
    return end


def _decode_tracks(
    data: bytes, spans: list[tuple[int, int]], warnings: list[str]
) -> tuple[IntArray, list[Events]]:
    DeferredKernel.input_byte_count += _INTERPRETATION_COST * len(data)
    capacity = min(len(data) // 2, MAX_NOTES + 1)  # An event takes at least two bytes.
    notes = np.empty((capacity, kernel.NOTE_COLUMN_COUNT), np.int64)
    events = np.empty((capacity, kernel.EVENT_COLUMN_COUNT), np.int64)
    queues = np.zeros((kernel.QUEUE_COUNT, 2), np.int64)
    state = np.zeros(kernel.STATE_SIZE, np.int64)
    buffer = np.frombuffer(data, np.uint8)
    tracks: list[Events] = []
    errors = []
    for index, (start, end) in enumerate(spans):
        state[kernel.OFFSET], state[kernel.EVENT_COUNT] = start, 0
        result = kernel.decode_track(buffer, end, index, notes, events, queues, state)
        if result == kernel.BUFFER_FULL:
            raise ReadError(f"the file exceeds the limit of {MAX_NOTES:,} notes or meta events")
        if result != kernel.OK:
            problem = _TRACK_ERRORS[result]
            errors.append(f"track {index + 1}: the event at byte {state[kernel.OFFSET]} {problem}")
        track: Events = {}
        for tick, kind, data_start, data_end in events[: state[kernel.EVENT_COUNT]].tolist():
            track.setdefault(kind, []).append((tick, data[data_start:data_end]))
        tracks.append(track)
    counts = state.tolist()
    if errors and not counts[kernel.NOTE_COUNT]:
        raise ReadError(errors[0])
    warnings += [f"{error}; ignored the rest of the track" for error in errors]
    if count := counts[kernel.UNTERMINATED_COUNT]:
        warnings.append(f"notes without a note-off last to the end of their track: {count}")
    if count := counts[kernel.INVALID_PITCH_COUNT]:
        warnings.append(f"ignored note events with a pitch above 127: {count}")
    return notes[: counts[kernel.NOTE_COUNT]], tracks


def get_events(tracks: list[Events], kind: int, min_size: int) -> list[tuple[int, bytes]]:
    """Return the events of `kind` in `tracks` that have `min_size` data bytes or more, by tick."""
    events = [
        event for track in tracks for event in track.get(kind, ()) if len(event[1]) >= min_size
    ]
    if len(events) > 1:
        events.sort(key=lambda event: event[0])
    return events
