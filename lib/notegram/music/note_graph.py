"""The data structures of the melody model: notes and their neighbourhoods."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from notegram.array_types import BoolArray, IntArray

type Float32Array = NDArray[np.float32]
type Int32Array = NDArray[np.int32]

PITCH_BITS = 8
PITCH_COUNT = 1 << PITCH_BITS
PITCH_OFFSET = 64
"""Added to a MIDI number, it gives a value from 0 to `PITCH_COUNT` for every valid pitch."""
MESSAGE_SIZE = 8
"""The number of hidden channels that a note receives from each of its neighbourhoods."""

_UNIT_RANGE = np.array([[0], [1]])


class WorkNotes(NamedTuple):
    """Sounding notes of one work; arrays of shape `(note_count,)`, by part, onset and pitch."""

    part: IntArray
    onset: IntArray
    duration: IntArray
    midi: IntArray
    is_top_line: BoolArray
    family: IntArray
    """An index into `instruments.FAMILIES`."""

    def take_rows(self, rows: IntArray | BoolArray | slice) -> WorkNotes:
        return WorkNotes._make(column[rows] for column in self)


class Neighborhoods(NamedTuple):
    """For each note, some non-empty ranges of one ordering of the notes."""

    order: IntArray
    """The rows in that ordering, shape `(note_count,)`."""
    ranges: list[IntArray]
    """Start and stop indices into `order`, each of shape `(2, note_count)`."""

    @classmethod
    def from_neighbors(cls, neighbors: Sequence[IntArray]) -> Neighborhoods:
        """Return ranges of one note; each of `neighbors` has a row for each note."""
        return cls(np.arange(len(neighbors[0])), [rows + _UNIT_RANGE for rows in neighbors])


class NoteGraph:
    """The input of a network, with its neighbourhoods packed for compiled loops.

    Attributes:
        features: Shape `(feature_count, note_count)`.
        orders: Each `Neighborhoods.order`, shape `(order_count, note_count)`.
        ranges: All their ranges, shape `(range_count, 2, note_count)`.
        order_indices: The index into `orders` for each of `ranges`.
    """

    def __init__(self, features: Float32Array, neighborhoods: Sequence[Neighborhoods]) -> None:
        self.features = features
        self.orders = np.array([order for order, _ in neighborhoods])
        self.ranges = np.array([r for _, ranges in neighborhoods for r in ranges], np.int32)
        self.order_indices = np.array([i for i, n in enumerate(neighborhoods) for _ in n.ranges])
