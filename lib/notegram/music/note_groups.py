"""Notes sorted and grouped by an integer key, with windows and nearest-key search."""

import numpy as np

from notegram.array_types import IntArray
from notegram.music.note_kernel import NoteKernel

_ROW_BITS = 20


class NoteGroups:
    """The notes in stable order of `keys`, in groups of equal `keys >> low_bits`.

    There are 1 to 2**20 notes, with keys from 0 to 2**43.

    Attributes:
        order: The row at each rank.
        sorted_keys: The key at each rank.
        rank: Each row's index into `order`.
        index: Each row's group number.
        bounds: The start and stop rank of each row's group, shape `(2, note_count)`.
        offsets: The start rank of each group, and then `note_count`.
    """

    def __init__(self, keys: IntArray, low_bits: int = 0) -> None:
        # Sorting keys with the row in their low bits is several times faster than a stable argsort.
        table, offsets = np.empty((6, len(keys)), np.int64), np.empty(len(keys) + 1, np.int64)
        self.sorted_keys, self.order, self.rank = table[0], table[1], table[2]
        self.index, self.bounds = table[3], table[4:]
        _pack_keys(keys, self.sorted_keys)
        self.sorted_keys.sort()
        group_count = _index_groups(
            self.sorted_keys, low_bits, self.order, self.rank, self.index, self.bounds, offsets
        )
        self.offsets = offsets[: group_count + 1]

    def get_group_range(self, first: int, last: int) -> IntArray:
        """Return the `bounds` of the groups from `first` <= 0 to `last` >= 0 after each row's."""
        ranges = np.empty_like(self.bounds)
        _fill_group_ranges(self.index, self.offsets, first, last, ranges)
        return ranges

    def get_note_range(self, first: int, last: int) -> IntArray:
        """Return `bounds` narrowed to the notes from `first` <= 0 to `last` >= 0 after each row."""
        ranges = np.empty_like(self.bounds)
        _fill_note_ranges(self.rank, self.bounds, first, last, ranges)
        return ranges

    def get_neighbor(self, distance: int) -> IntArray:
        """Return the row `distance` notes after each row in its group, or else the row itself."""
        rows = np.empty_like(self.order)
        _fill_neighbors(self.order, self.rank, self.bounds, distance, rows)
        return rows

    def find_nearest(self, queries: NoteGroups, shift: int = 0) -> IntArray:
        """Search for each key of `queries` plus `shift`, preferring the higher of two equally near.

        Returns:
            Shape `(2, note_count)`: the row with the nearest key, and that key minus the query.
        """
        result = np.empty_like(queries.bounds)
        _merge_nearest(
            self.sorted_keys, self.order, queries.sorted_keys, queries.order, shift, result
        )
        return result


@NoteKernel
def _pack_keys(keys: IntArray, packed_keys: IntArray) -> None:
    for row in range(len(keys)):
        packed_keys[row] = keys[row] << _ROW_BITS | row


@NoteKernel
def _fill_note_ranges(
    rank: IntArray, bounds: IntArray, first: int, last: int, ranges: IntArray
) -> None:
    for row in range(len(rank)):
        ranges[0, row] = max(rank[row] + first, bounds[0, row])
        ranges[1, row] = min(rank[row] + last + 1, bounds[1, row])


@NoteKernel
def _index_groups(
    packed_keys: IntArray,
    low_bits: int,
    order: IntArray,
    rank: IntArray,
    index: IntArray,
    bounds: IntArray,
    offsets: IntArray,
) -> int:
    """Unpack `packed_keys` in place, fill the other arrays, and return the number of groups."""
    group_count, previous_group = 0, -1
    for position in range(len(packed_keys)):
        row, key = packed_keys[position] & (1 << _ROW_BITS) - 1, packed_keys[position] >> _ROW_BITS
        offsets[group_count] = position  # overwritten unless a group starts here
        group_count += key >> low_bits != previous_group
        previous_group = key >> low_bits
        packed_keys[position], order[position] = key, row
        rank[row], index[row] = position, group_count - 1
    offsets[group_count] = len(packed_keys)
    for row in range(len(packed_keys)):
        bounds[0, row], bounds[1, row] = offsets[index[row]], offsets[index[row] + 1]
    return group_count


@NoteKernel
def _fill_group_ranges(
    index: IntArray, offsets: IntArray, first: int, last: int, ranges: IntArray
) -> None:
    for row in range(len(index)):
        ranges[0, row] = offsets[max(index[row] + first, 0)]
        ranges[1, row] = offsets[min(index[row] + last + 1, len(offsets) - 1)]


@NoteKernel
def _fill_neighbors(
    order: IntArray, rank: IntArray, bounds: IntArray, distance: int, rows: IntArray
) -> None:
    for row in range(len(rank)):
        position = rank[row] + distance
        rows[row] = order[position] if bounds[0, row] <= position < bounds[1, row] else row


@NoteKernel
def _merge_nearest(
    keys: IntArray,
    order: IntArray,
    query_keys: IntArray,
    query_order: IntArray,
    shift: int,
    result: IntArray,
) -> None:
    above = 0
    for position in range(len(query_keys)):
        query, row = query_keys[position] + shift, query_order[position]
        while above < len(keys) - 1 and keys[above] < query:
            above += 1
        below = max(above - 1, 0)
        nearest = below if query - keys[below] < keys[above] - query else above
        result[0, row], result[1, row] = order[nearest], keys[nearest] - query
