"""Names and spelling for arrays of pitch codes."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from notegram import arrow_arrays
from notegram.array_types import IntArray
from notegram.music import pitch

LOWEST_OCTAVE, HIGHEST_OCTAVE = -2, 11
MAX_ALTER = 7

_STEP = pitch.encode_interval(1, 0)
_STEP_BITS = _STEP.bit_length() - 1
_SLOTS_PER_STEP = 16  # a power of two above the 2 * MAX_ALTER + 1 alterations
_CODE_OFFSET = _STEP // 2 - 7 * (LOWEST_OCTAVE + 1) * _STEP


class _PitchTable(NamedTuple):
    """A lookup table of all valid pitches; `name_indices` is indexed by slot."""

    name_indices: NDArray[np.int16]
    names: pa.Array


def _get_slots(codes: IntArray) -> IntArray:
    steps = (codes + _CODE_OFFSET) >> _STEP_BITS
    return steps * _SLOTS_PER_STEP + (codes & (_SLOTS_PER_STEP - 1))


@cache
def _get_pitch_table() -> _PitchTable:
    codes = [
        pitch.encode_pitch(letter, alter, octave)
        for octave in range(LOWEST_OCTAVE, HIGHEST_OCTAVE + 1)
        for letter in range(7)
        for alter in range(-MAX_ALTER, MAX_ALTER + 1)
    ]
    # Dictionary values must be unique, but `C-1` names both C flat 1 and the C of octave -1.
    names: dict[str, int] = {}
    name_indices = [names.setdefault(pitch.format_pitch(code), len(names)) for code in codes]
    slots = _get_slots(np.array(codes))
    table = _PitchTable(np.zeros(slots.max() + 1, np.int16), arrow_arrays.wrap_strings(list(names)))
    table.name_indices[slots] = name_indices
    return table


def get_pitch_labels(codes: IntArray) -> pa.Array:
    """Return the names of the pitch `codes` as a dictionary array of type `schemas.LABEL`."""
    table = _get_pitch_table()
    return arrow_arrays.wrap_labels(table.name_indices.take(_get_slots(codes)), table.names)


def get_pitch_names(codes: IntArray) -> pa.Array:
    """Return the names of the pitch `codes` as a string array."""
    table = _get_pitch_table()
    return table.names.take(arrow_arrays.wrap_numbers(table.name_indices.take(_get_slots(codes))))


def spell_midi_numbers(midi: IntArray, min_fifths: IntArray) -> IntArray:
    """Return the pitch codes of MIDI numbers.

    Args:
        midi: The MIDI numbers, shape `(note_count,)`.
        min_fifths: For each, the lowest of the twelve line-of-fifths indices to spell it with.
    """
    steps = (7 * midi - min_fifths) // 12
    return steps * _STEP + midi
