"""Which MIDI notes are unpitched percussion, under General MIDI 1 and 2, GS and XG."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from notegram.array_types import BoolArray, IntArray
from notegram.readers.midi.chunks import PORT, Events, get_events
from notegram.readers.midi.track_kernel import (
    CHANNEL_COUNT,
    CONTROL_CHANGE,
    ONSET,
    SOURCE,
    SYSTEM_EXCLUSIVE,
)

_DEFAULT_DRUM_CHANNEL = 9  # channel 10
_MODE_EVENT_KINDS = {SYSTEM_EXCLUSIVE, *range(CONTROL_CHANGE, CONTROL_CHANGE + CHANNEL_COUNT)}
_GS_RHYTHM_PART = re.compile(rb"\x41.\x42\x12\x40([\x10-\x1f])\x15(.)", re.DOTALL)
_GS_PART_CHANNELS = (9, *range(9), *range(10, 16))
_XG_PART_MODE = re.compile(rb"\x43.\x4c\x08([\x00-\x0f])\x07(.)", re.DOTALL)
_XG_SYSTEM_ON = re.compile(rb"\x43.\x4c\x00\x00\x7e\x00", re.DOTALL)
# Whether a bank is a drum kit. In GS, 126 and 127 are melodic banks.
_GM2_BANKS = {120: True, 121: False}
_XG_BANKS = _GM2_BANKS | {126: True, 127: True}


def find_drum_notes(notes: IntArray, tracks: list[Events]) -> BoolArray:
    """Return whether each note starts on a channel that is in drum mode at that time.

    Args:
        notes: `MidiFile.notes`.
        tracks: `MidiFile.tracks`.
    """
    channels = notes[:, SOURCE] & (CHANNEL_COUNT - 1)
    is_drum: BoolArray = channels == _DEFAULT_DRUM_CHANNEL
    if all(map(_MODE_EVENT_KINDS.isdisjoint, tracks)):
        return is_drum
    messages = get_events(tracks, SYSTEM_EXCLUSIVE, 7)
    is_xg = any(_XG_SYSTEM_ON.match(message) for _, message in messages)
    changes: defaultdict[tuple[int, int], dict[int, bool]] = defaultdict(dict)
    for track in tracks:
        for tick, channel, is_drum_mode in _find_mode_changes(track, is_xg):
            changes[_get_port(track), channel][tick] = is_drum_mode
    if not changes:
        return is_drum
    ports = np.array([_get_port(track) for track in tracks])[notes[:, SOURCE] // CHANNEL_COUNT]
    for (port, channel), modes_by_tick in changes.items():
        ticks, modes = np.array(sorted(modes_by_tick.items())).T
        rows = np.flatnonzero((ports == port) & (channels == channel))
        indices = ticks.searchsorted(notes[rows, ONSET], "right") - 1
        is_drum[rows] = np.where(indices >= 0, modes[indices], is_drum[rows])
    return is_drum


def _get_port(track: Events) -> int:
    ports = get_events([track], PORT, 1)
    return ports[0][1][0] if ports else 0


def _find_mode_changes(track: Events, is_xg: bool) -> Iterator[tuple[int, int, bool]]:
    """Yield the tick, the channel and whether drum mode is switched on."""
    banks = _XG_BANKS if is_xg else _GM2_BANKS
    for kind, events in track.items():
        if kind & 0xF0 == CONTROL_CHANGE:
            yield from (
                (tick, kind & 15, banks[data[1]]) for tick, data in events if data[1] in banks
            )
    for tick, message in track.get(SYSTEM_EXCLUSIVE, ()):
        if match := _GS_RHYTHM_PART.match(message):
            yield tick, _GS_PART_CHANNELS[match[1][0] & 15], match[2] != b"\0"
        elif match := _XG_PART_MODE.match(message):
            yield tick, match[1][0], match[2] != b"\0"
