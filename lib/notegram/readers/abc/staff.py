"""The settings that ABC's fields give a voice."""

import struct
from dataclasses import dataclass
from operator import attrgetter

from notegram.music import pitch
from notegram.readers.abc import fields, layout

_ROW = struct.Struct(f"{layout.STAFF_COLUMN_COUNT}q")
_DRUM_CHANNEL = 10


@dataclass(slots=True)
class Staff:
    """The current settings of a voice. Each voice starts from a copy of the header's."""

    voice_index: int = 0
    part: int = 0
    name: str = ""
    unit_ticks: int = 0
    """The unit note length, or 0 until one is set."""
    metre: fields.Metre = fields.FREE_METRE
    key: fields.Key | None = None
    signature: tuple[int, ...] = fields.EMPTY_SIGNATURE
    propagation: int = layout.PROPAGATE_PITCH
    octave: int = 0
    clef_octave: int = 0
    # Interval codes, which transpose the sounding pitch, the written pitch, or both.
    sound_interval: int = 0
    score_interval: int = 0
    shift_interval: int = 0
    has_percussion_clef: bool = False
    midi_channel: int | None = None
    midi_program: int | None = None

    @property
    def is_percussion(self) -> bool:
        return self.has_percussion_clef or self.midi_channel == _DRUM_CHANNEL

    def copy(self) -> Staff:
        """Return a copy, several times faster than `dataclasses.replace`."""
        return Staff(*_get_attributes(self))

    def pack_row(self, resets_accidentals: bool) -> bytes:
        """Return the settings as one row of the `staves` array that `layout` describes."""
        shift = (self.octave + self.clef_octave) * pitch.OCTAVE + self.shift_interval
        return _ROW.pack(
            self.voice_index,
            self.unit_ticks,
            *self.metre,
            self.is_percussion,
            shift + self.score_interval,
            shift + self.sound_interval,
            self.propagation,
            resets_accidentals,
            self.part,
            *self.signature,
        )


_get_attributes = attrgetter(*Staff.__match_args__)
