"""The attributes of each note that the pitch-predicting models read, besides the pitch."""

from typing import NamedTuple

import numpy as np

from notegram.array_types import FloatArray, IntArray
from notegram.music.viewpoints import VIEWPOINTS, MelodyNotes, Viewpoint

OCTAVE_SIZES = {"score": 12, "degrees": 7}
"""The number of pitches in an octave, for the work kinds that have pitches."""


class AttributedNotes(NamedTuple):
    """Concatenated melodies. The viewpoint's own symbols are under the name `symbol`."""

    columns: dict[str, FloatArray]
    """One value per note, for `symbol` and for each attribute."""
    alphabets: dict[str, FloatArray]
    """The sorted distinct values of `symbol`, `duration` and `ioi` in the whole analysis."""
    offsets: IntArray
    """The index of each melody's first note, and the note count."""


def _compute_bar_length(notes: MelodyNotes) -> FloatArray:
    """Return the quarter notes from each note's downbeat to the next, or inf if it is unknown.

    A melody's last bar has the length of the one before it.
    """
    downbeats = notes.get_column("onset") - notes.get_column("bar_position")
    is_new_bar = downbeats != notes.get_previous(downbeats)
    starts = np.flatnonzero(is_new_bar)
    bar_counts = np.maximum(np.diff(notes.get_column("bar")[starts], append=0), 1)
    lengths = np.diff(downbeats[starts], append=0) / bar_counts
    is_first = notes.is_first[starts]
    lengths = np.where(np.roll(is_first, -1), np.roll(lengths, 1), lengths)
    lengths[(is_first & np.roll(is_first, -1)) | ~(lengths > 0)] = np.inf
    return lengths[np.cumsum(is_new_bar) - 1] / notes.get_divisions()


_ATTRIBUTES = [
    *(VIEWPOINTS[name] for name in ("scale_degree", "duration", "ioi", "position")),
    Viewpoint("bar_length", _compute_bar_length, {"score": ["onset", "bar", "bar_position"]}),
]


def get_attributes(kind: str) -> tuple[Viewpoint, ...]:
    """Return the attributes that works of `kind` have."""
    return tuple(attribute for attribute in _ATTRIBUTES if kind in attribute.columns_by_kind)
