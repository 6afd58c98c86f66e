"""N-gram counts of every order, from one pass over the melodies.

The counts of one order are a float64 matrix, `ngram_counts`, of shape (n-grams, order + 3). Its
columns are the stratum, the symbols of the context, the target and the count.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from notegram.algorithms import strata
from notegram.algorithms.hash_table import RowCounter, hash_rows, partition_by_hash
from notegram.algorithms.jit import compile_inline, compile_kernel
from notegram.algorithms.ragged import batch_by_size, concatenate_ranges, get_offsets
from notegram.array_types import BoolArray, FloatArray, IntArray

START_SYMBOL = -np.inf
"""The symbol that pads the start of a melody, `*` in the paper."""

_WINDOW_BATCH_SIZE = 1 << 15  # the n-grams of this many notes fit in the CPU cache
_SORT_BATCH_SIZE = 1 << 22
_MAX_BUFFERED_VALUES = 1 << 23


class Octave(NamedTuple):
    """The range `[lowest, lowest + size)` into which an n-gram's last context note is shifted."""

    lowest: int
    size: int


class CrossWorkTokens(NamedTuple):
    """Which tokens of some `Melodies` the cross-work measure counts, and in which samples."""

    first_orders: NDArray[np.int8]
    """Shape (notes,): the lowest order at which each note counts."""
    tiers: NDArray[np.int8]
    """Shape (melodies, max_order + 1): the tier of each melody at each order."""


class Melodies(NamedTuple):
    """Concatenated melodies: melody `i` is `symbols[offsets[i]:offsets[i + 1]]`."""

    symbols: FloatArray
    offsets: IntArray
    strata: IntArray
    """For each melody, the key of the corpus subset in which it is counted."""
    cross_work: CrossWorkTokens | None = None
    """If set, these tokens are counted a second time, in cross-work strata."""


@compile_inline
def compute_octave_shift(pitch: float, octave_start: int, octave_size: int) -> float:
    """Return what to subtract from `pitch` to put it in an octave; 0 if `octave_size` is 0."""
    return octave_size * np.floor((pitch - octave_start) / octave_size) if octave_size else 0.0


@compile_kernel
def _extract_windows(
    symbols: FloatArray,
    offsets: IntArray,
    melody_strata: IntArray,
    first_note: int,
    order: int,
    octave_start: int,
    octave_size: int,
) -> FloatArray:
    """Return the stratum, context and target of a batch of notes, shape (notes, order + 2)."""
    windows = np.empty((min(_WINDOW_BATCH_SIZE, len(symbols) - first_note), order + 2))
    melody = np.searchsorted(offsets, first_note, side="right") - 1
    for row in range(len(windows)):
        note = first_note + row
        while note >= offsets[melody + 1]:
            melody += 1
        melody_start, shift = offsets[melody], 0.0
        if order and note > melody_start:
            shift = compute_octave_shift(symbols[note - 1], octave_start, octave_size)
        windows[row, 0] = melody_strata[melody]
        for column in range(order + 1):
            index = note - order + column
            is_padding = index < melody_start
            windows[row, column + 1] = START_SYMBOL if is_padding else symbols[index] - shift
    return windows


def count_all_orders(
    batches: Iterable[Melodies], max_order: int, octave: Octave | None = None
) -> Iterator[FloatArray]:
    """Yield partial `ngram_counts` of orders 0 to `max_order`, which `merge_counts` sums.

    Args:
        batches: The melodies to count.
        max_order: The length of the longest context.
        octave: The octave shift of the orders above 0; None for no shift.

    >>> tune = Melodies(np.array([72.0, 74, 72, 74]), np.array([0, 4]), np.array([0]))
    >>> all_counts = count_all_orders([tune], 1, Octave(60, 12))
    >>> next(counts for counts in all_counts if get_order(counts) == 1)
    array([[  0., -inf,  72.,   1.],
           [  0.,  60.,  62.,   2.],
           [  0.,  62.,  60.,   1.]])
    """
    partial_counts = (
        ngram_counts
        for buffered in batch_by_size(batches, lambda batch: len(batch.symbols), _SORT_BATCH_SIZE)
        for melodies in _group_by_stratum(buffered)
        for order in (max_order, 0)
        for ngram_counts in _count_batch(melodies, order, octave)
    )
    for buffered_counts in batch_by_size(partial_counts, np.size, _MAX_BUFFERED_VALUES):
        for _, same_order in groupby(sorted(buffered_counts, key=get_order), get_order):
            yield np.concatenate([*same_order])


def _group_by_stratum(batches: list[Melodies]) -> Iterator[Melodies]:
    """Regroup `batches` into batches of few strata, whose counts fit in the CPU cache."""
    symbols = np.concatenate([batch.symbols for batch in batches], dtype=np.float64)
    lengths = np.concatenate([np.diff(batch.offsets) for batch in batches])
    keys = np.concatenate([batch.strata for batch in batches], dtype=np.int64)
    cross_work_batches = [batch.cross_work for batch in batches if batch.cross_work]
    cross_work_arrays = [np.concatenate(arrays) for arrays in zip(*cross_work_batches, strict=True)]
    starts, sort_order = get_offsets(lengths), np.argsort(keys, kind="stable")
    by_stratum = np.split(sort_order, np.flatnonzero(np.diff(keys[sort_order])) + 1)
    for batch in batch_by_size(by_stratum, lambda rows: lengths[rows].sum(), _WINDOW_BATCH_SIZE):
        rows = np.concatenate(batch)
        notes, cross_work = concatenate_ranges(starts[rows], lengths[rows]), None
        if cross_work_arrays:
            first_orders, tiers = cross_work_arrays
            cross_work = CrossWorkTokens(first_orders[notes], tiers[rows])
        yield Melodies(symbols[notes], get_offsets(lengths[rows]), keys[rows], cross_work)


def _count_batch(melodies: Melodies, order: int, octave: Octave | None) -> Iterator[FloatArray]:
    """Yield the counts of `order`, then those of each lower order down to 1.

    The octave shift depends only on the last context note, so shorter n-grams are suffixes.
    Order 0 is not shifted, and needs a call of its own.
    """
    for ngram_counts, notes, ngram_indices in _count_windows(melodies, order, octave):
        while True:
            yield ngram_counts
            if melodies.cross_work:
                yield _count_cross_work(melodies, ngram_counts, notes, ngram_indices)
            if get_order(ngram_counts) <= 1:
                break
            counter = RowCounter(ngram_counts.shape[1] - 2)
            suffixes = np.delete(ngram_counts[:, :-1], 1, axis=1)
            suffix_indices = counter.add(suffixes, ngram_counts[:, -1].astype(np.int64))
            ngram_counts = _get_counts(counter)
            if melodies.cross_work:
                ngram_indices = suffix_indices[ngram_indices]


def _count_windows(
    melodies: Melodies, order: int, octave: Octave | None
) -> Iterator[tuple[FloatArray, range, IntArray]]:
    """Yield counts of bounded size, the range of notes that they cover, and each note's row."""
    symbols, offsets, keys, _ = melodies
    counter, row_indices, start = RowCounter(order + 2), [], 0
    for first_note in range(0, len(symbols), _WINDOW_BATCH_SIZE):
        windows = _extract_windows(symbols, offsets, keys, first_note, order, *(octave or (0, 0)))
        row_indices.append(counter.add(windows))
        end = first_note + len(windows)
        if counter.rows.size > _MAX_BUFFERED_VALUES or end == len(symbols):
            yield _get_counts(counter), range(start, end), np.concatenate(row_indices)
            counter, row_indices, start = RowCounter(order + 2), [], end


def _count_cross_work(
    melodies: Melodies, ngram_counts: FloatArray, notes: range, ngram_indices: IntArray
) -> FloatArray:
    """Return the cross-work counts of `notes`, whose rows in `ngram_counts` are `ngram_indices`."""
    assert melodies.cross_work
    order = get_order(ngram_counts)
    tiers, tier_indices = np.unique(melodies.cross_work.tiers[:, order], return_inverse=True)
    counts = np.zeros((len(ngram_counts), len(tiers)), np.int32)
    is_counted = melodies.cross_work.first_orders[notes.start : notes.stop] <= order
    _add_tokens(counts, ngram_indices, is_counted, melodies.offsets - notes.start, tier_indices)
    rows, columns = counts.nonzero()
    cross_work_counts = ngram_counts.take(rows, axis=0)
    cross_work_strata = strata.derive_cross_work_strata(cross_work_counts[:, 0], tiers[columns])
    cross_work_counts[:, 0], cross_work_counts[:, -1] = cross_work_strata, counts[rows, columns]
    return cross_work_counts


@compile_kernel
def _add_tokens(
    counts: NDArray[np.int32],
    note_rows: IntArray,
    is_counted: BoolArray,
    offsets: IntArray,
    melody_columns: IntArray,
) -> None:
    """Increment `counts` at each counted note's row and its melody's column."""
    for melody, column in enumerate(melody_columns):
        for note in range(max(offsets[melody], 0), min(offsets[melody + 1], len(note_rows))):
            counts[note_rows[note], column] += is_counted[note]


def _get_counts(counter: RowCounter) -> FloatArray:
    return np.column_stack([counter.rows, counter.counts])


def get_order(ngram_counts: FloatArray) -> int:
    """Return the context length of `ngram_counts`."""
    return ngram_counts.shape[1] - 3


def merge_counts(partial_counts: Iterable[FloatArray]) -> FloatArray:
    """Sum the counts of rows with equal stratum and n-gram, over matrices of one order."""
    counter = None
    for ngram_counts in partial_counts:
        counter = RowCounter(ngram_counts.shape[1] - 1) if counter is None else counter
        counter.add(ngram_counts[:, :-1], ngram_counts[:, -1].astype(np.int64))
    assert counter is not None, "partial_counts is empty"
    return _get_counts(counter)


def get_parent_contexts(ngram_counts: FloatArray) -> FloatArray:
    """Return each context of `ngram_counts` without its first symbol."""
    return ngram_counts[:, 2:-2]


def partition_by_parent(
    ngram_counts: FloatArray, shard_count: int, group_sizes: IntArray | None = None
) -> Iterator[tuple[int, FloatArray]]:
    """Yield the index and the rows of each non-empty shard, hashed by parent context.

    Args:
        ngram_counts: The rows to partition.
        shard_count: The number of shards, at most 2**16.
        group_sizes: If given, each group is confined to a range of shards in proportion to its
            size. A shard then has few groups, and order 1, with its single parent, is spread too.
    """
    if shard_count == 1:
        yield 0, ngram_counts
        return
    hashes = hash_rows(get_parent_contexts(ngram_counts))
    if group_sizes is not None:
        groups = strata.unpack_strata(ngram_counts[:, 0])[0]
        positions = (
            get_offsets(group_sizes)[groups] + (hashes >> 1).view(np.int64) % group_sizes[groups]
        )
        hashes = (positions * shard_count // group_sizes.sum()).view(np.uint64)
    for shard_index, rows in partition_by_hash(hashes, shard_count):
        yield shard_index, ngram_counts.take(rows, axis=0)
