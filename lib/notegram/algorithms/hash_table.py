"""Platform-independent hashes, and a hash table that counts equal rows of numbers."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from notegram.algorithms.jit import compile_helper, compile_kernel
from notegram.algorithms.ragged import get_offsets
from notegram.array_types import FloatArray, IntArray


@compile_helper
def mix_hash(state: np.uint64, bits: np.uint64) -> np.uint64:
    """Return the hash `state` updated with the 64-bit value `bits`."""
    state = (state ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return state ^ (state >> np.uint64(29))


@compile_kernel
def _hash_rows(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    hashes = np.empty(len(bits), np.uint64)
    for row in range(len(bits)):
        state = np.uint64(0x243F6A8885A308D3)
        for column in range(bits.shape[1]):
            state = mix_hash(state, bits[row, column])
        hashes[row] = mix_hash(state, state >> np.uint64(7))
    return hashes


def hash_rows(rows: FloatArray) -> NDArray[np.uint64]:
    """Return a hash of the bit pattern of each row of the 2-D array `rows`."""
    return _hash_rows(np.require(rows, None, ["C", "W"]).view(np.uint64))


@compile_kernel
def _hash_byte_ranges(data: NDArray[np.uint8], offsets: IntArray) -> NDArray[np.uint64]:
    hashes = np.zeros(len(offsets) - 1, np.uint64)
    for row in range(len(hashes)):
        for index in range(offsets[row], offsets[row + 1]):
            hashes[row] = mix_hash(hashes[row], np.uint64(data[index]))
    return hashes


def hash_strings(strings: pa.StringArray) -> NDArray[np.uint64]:
    """Return a hash of the UTF-8 bytes of each of `strings`."""
    _, offset_buffer, data_buffer = strings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)[strings.offset :][: len(strings) + 1]
    return _hash_byte_ranges(np.array(data_buffer, np.uint8), offsets.astype(np.int64))


def partition_by_hash(
    hashes: NDArray[np.uint64], shard_count: int
) -> Iterator[tuple[int, IntArray]]:
    """Yield the index of each non-empty shard, and the indices of its `hashes`.

    Args:
        hashes: One hash per row.
        shard_count: The number of shards, at most 2**16.
    """
    shard_indices = (hashes % np.uint64(shard_count)).astype(np.uint16)
    sort_order = np.argsort(shard_indices, kind="stable")
    for shard_index, (start, end) in enumerate(pairwise(get_offsets(np.bincount(shard_indices)))):
        if start < end:
            yield shard_index, sort_order[start:end]


@compile_kernel
def _insert_rows(
    rows: FloatArray,
    hashes: NDArray[np.uint64],
    slots: NDArray[np.int32],
    distinct_rows: FloatArray,
    distinct_count: int,
) -> tuple[IntArray, int]:
    """Look up each row by linear probing, and append it to `distinct_rows` if it is new.

    Args:
        rows: Shape (n, width).
        hashes: Shape (n,), the hash of each row.
        slots: A power-of-two table of indices into `distinct_rows`, plus 1; 0 marks a free slot.
        distinct_rows: Shape (capacity, width), of which `distinct_count` rows are in use.

    Returns:
        Each row's index in `distinct_rows`, and the new `distinct_count`.
    """
    indices = np.empty(len(rows), np.int64)
    mask, width = len(slots) - 1, rows.shape[1]
    for row in range(len(rows)):
        slot = np.int64(hashes[row] >> np.uint64(32)) & mask
        while slots[slot]:
            column = 0
            while column < width and distinct_rows[slots[slot] - 1, column] == rows[row, column]:
                column += 1
            if column == width:
                break
            slot = (slot + 1) & mask
        if not slots[slot]:
            for column in range(width):
                distinct_rows[distinct_count, column] = rows[row, column]
            distinct_count += 1
            slots[slot] = distinct_count
        indices[row] = slots[slot] - 1
    return indices, distinct_count


class RowCounter:
    """The distinct rows of a stream of matrices, in order of first occurrence, with their counts.

    >>> counter = RowCounter(width=2)
    >>> counter.add(np.array([[60.0, 62], [62, 64], [60, 62]])).tolist()
    [0, 1, 0]
    >>> counter.counts.tolist()
    [2, 1]
    """

    def __init__(self, width: int) -> None:
        self._size = 0
        self._slots = np.zeros(0, np.int32)
        self._rows = np.empty((0, width))
        self._counts = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return self._size

    @property
    def rows(self) -> FloatArray:
        return self._rows[: self._size]

    @property
    def counts(self) -> IntArray:
        return self._counts[: self._size]

    def add(self, rows: FloatArray, counts: IntArray | int = 1) -> IntArray:
        """Add `counts` occurrences of each of `rows`, and return their indices in `self.rows`."""
        if self._size + len(rows) > len(self._rows):
            self._reserve_capacity(self._size + len(rows))
        rows = np.require(rows, None, ["C", "W"])  # numba compiles each array type separately
        indices, self._size = _insert_rows(
            rows, hash_rows(rows), self._slots, self._rows, self._size
        )
        np.add.at(self._counts, indices, counts)
        return indices

    def _reserve_capacity(self, min_capacity: int) -> None:
        rows, counts = self.rows, self.counts
        capacity = 1 << min_capacity.bit_length()
        self._size = 0
        self._slots = np.zeros(2 * capacity, np.int32)
        self._rows = np.empty((capacity, rows.shape[1]))
        self._counts = np.zeros(capacity, np.int64)
        self.add(rows, counts)
