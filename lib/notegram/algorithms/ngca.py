"""The n-gram compression algorithm (nGCA) of Perotti and Billoni, on a suffix array.

The occurrences of an n-gram form an interval of the suffix array, a *group*. Groups only merge as
n decreases, so they are kept in a union-find structure. A new token is never part of a later
repeat, so the array is never rebuilt: a suffix is inactive while its first n tokens overlap a
replaced span. A group is a repeat if two of its active starts are at least n apart. A bucket queue
holds, for each n, the groups that may have become repeats, so no step scans the whole sequence.
"""

from collections.abc import Hashable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from notegram.algorithms.jit import compile_helper, compile_inline, compile_kernel, to_int64
from notegram.algorithms.seeds import derive_seed
from notegram.algorithms.segment_tree import (
    build_segment_tree,
    collect_spaced_starts,
    get_max_distance,
    set_active,
)
from notegram.algorithms.suffix_array import Int32Array, build_lcp_array, build_suffix_arrays
from notegram.array_types import BoolArray, IntArray

_SUFFIX_DTYPE = np.dtype(
    [
        ("start", np.int32),
        ("lcp", np.int32),  # with the suffix of the previous rank
        ("free_length", np.int32),  # tokens before the next replaced span; 0 inside one
        ("parent", np.int32),  # union-find link; a group's root is its lowest rank
        ("end", np.int32),  # in a root: the group's highest rank + 1
        ("visited_n", np.int32),  # in a root: the last n at which the group was dequeued
    ]
)
Suffixes = NDArray[Any]
"""Shape (token_count,): a `_SUFFIX_DTYPE` record for each rank."""
BucketQueue = list[Any]
"""A linked list of ranks for each key: the head is at index `key`; (rank, next) pairs follow."""


def ngca(tokens: Iterable[Hashable], seed: int = 0) -> list[Any]:
    """Replace repeated n-grams by single tokens, longest first.

    Args:
        tokens: The sequence to compress.
        seed: Breaks ties between equally frequent n-grams.

    Returns:
        The new tokens: joined by `-` if all `tokens` are strings, and otherwise as tuples.

    >>> ngca("to be or not to be".split())
    ['to-be', 'or', 'not', 'to-be']
    >>> ngca([60] * 8)
    [(60, 60, 60, 60), (60, 60, 60, 60)]
    """
    try:
        sequence = tuple(tokens)
        code_by_token = {token: code for code, token in enumerate(dict.fromkeys(sequence))}
    except TypeError as error:
        raise TypeError(f"tokens must be a sequence of hashable values: {error}") from None
    codes = np.fromiter(map(code_by_token.__getitem__, sequence), np.int64, len(sequence))
    boundaries = find_ngca_boundaries(codes, np.array([0, len(codes)]), [derive_seed(seed)])
    join: Any = "-".join if all(isinstance(token, str) for token in code_by_token) else tuple
    return [join(sequence[start:end]) for start, end in pairwise(boundaries.tolist())]


def find_ngca_boundaries(codes: IntArray, offsets: IntArray, seeds: list[int]) -> IntArray:
    """Compress each sequence, and return the offsets of the new tokens in `codes`.

    Args:
        codes: Shape (token_count,). Non-negative integers.
        offsets: Shape (sequence_count + 1,). The start of each sequence.
        seeds: One tie-breaking seed per sequence.
    """
    is_boundary = np.ones(len(codes) + 1, np.bool_)
    if len(codes):
        starts = build_suffix_arrays(codes, offsets)
        # NumPy, unlike numba, requests huge pages, which speed up random access to these buffers.
        max_length = np.diff(offsets).max()
        buffers = np.empty(max_length, _SUFFIX_DTYPE), np.empty((2 * max_length, 2), np.int32)
        seed_array = np.array(seeds, np.int64)
        _compress_sequences(codes, starts, offsets, seed_array, *buffers, is_boundary)
    return np.flatnonzero(is_boundary)


@compile_kernel
def _compress_sequences(
    codes: IntArray,
    starts: Int32Array,
    offsets: IntArray,
    seeds: IntArray,
    suffixes: Suffixes,
    tree: Int32Array,
    is_boundary: BoolArray,
) -> None:
    """Clear `is_boundary` inside new tokens. `suffixes` and `tree` fit the longest sequence."""
    for index in range(len(seeds)):
        low, high = offsets[index], offsets[index + 1]
        np.random.seed(seeds[index] & 0xFFFFFFFF)  # noqa: NPY002 (numba's generator)
        buffers = suffixes[: high - low], tree[: 2 * (high - low)]
        _compress_sequence(codes[low:high], starts[low:high], *buffers, is_boundary[low:high])


@compile_helper
def _compress_sequence(
    codes: IntArray,
    starts: Int32Array,
    suffixes: Suffixes,
    tree: Int32Array,
    is_boundary: BoolArray,
) -> None:
    ranks, queue, max_lcp = _initialize_groups(codes, starts, suffixes)
    build_segment_tree(tree, starts)
    heap, occurrences = [0] * 0, np.empty(len(codes), np.int64)
    count_queue, buffer = _create_queue(len(codes) // 2), np.empty(len(codes), np.int64)
    for n in range(max_lcp, 1, -1):
        if not queue[n]:
            continue
        _update_groups(suffixes, tree, queue, n)
        max_count = 0
        for group in _get_scheduled_groups(suffixes, queue, n, buffer):
            count = _find_occurrences(suffixes, tree, queue, group, n, heap, occurrences)
            _enqueue_rank(count_queue, group, count)
            max_count = max(max_count, count)
        for queued_count in range(max_count, 1, -1):  # a replacement never increases a count
            for group in _pop_shuffled(count_queue, queued_count, buffer):
                count = _find_occurrences(suffixes, tree, queue, group, n, heap, occurrences)
                if count < queued_count:
                    _enqueue_rank(count_queue, group, count)
                    continue
                for start in occurrences[:count]:
                    _deactivate_overlaps(suffixes, ranks, tree, queue, start, n)
                    is_boundary[start + 1 : start + n] = False


@compile_helper
def _initialize_groups(
    codes: IntArray, starts: Int32Array, suffixes: Suffixes
) -> tuple[Int32Array, BucketQueue, int]:
    """Make each suffix a singleton group, scheduled to merge with its predecessor at n = lcp."""
    token_count = len(codes)
    ranks, max_lcp = np.empty(token_count, np.int32), 0
    for rank in range(token_count):
        ranks[starts[rank]] = rank
    lcp_array = build_lcp_array(codes, starts, ranks)
    for lcp in lcp_array:
        max_lcp = max(max_lcp, lcp)
    queue = _create_queue(max_lcp)
    for rank in range(token_count):
        suffix = suffixes[rank]
        suffix.start, suffix.lcp, suffix.free_length = starts[rank], lcp_array[rank], token_count
        suffix.parent, suffix.end, suffix.visited_n = rank, rank + 1, 0
        _enqueue_rank(queue, rank, to_int64(suffix.lcp))
    return ranks, queue, max_lcp


@compile_helper
def _create_queue(max_key: int) -> BucketQueue:
    return [np.int32(0)] * (max_key + 1)


@compile_helper
def _enqueue_rank(queue: BucketQueue, rank: int, key: int) -> None:
    if key >= 2:  # a repeat has a length and a count of at least 2
        queue.append(np.int32(rank))
        queue.append(queue[key])
        queue[key] = len(queue) - 2


@compile_helper
def _pop_shuffled(queue: BucketQueue, key: int, buffer: IntArray) -> IntArray:
    """Empty the bucket of `key` into `buffer`, with an inside-out Fisher-Yates shuffle."""
    entry, queue[key], size = queue[key], 0, 0
    while entry:
        index = int(np.random.random() * (size + 1))  # noqa: NPY002
        buffer[size] = buffer[index]
        buffer[index], entry, size = queue[entry], queue[entry + 1], size + 1
    return buffer[:size]


@compile_inline
def _find_root(suffixes: Suffixes, rank: int) -> int:
    while suffixes[rank].parent != rank:
        suffixes[rank].parent = suffixes[suffixes[rank].parent].parent
        rank = suffixes[rank].parent
    return rank


@compile_helper
def _update_groups(suffixes: Suffixes, tree: Int32Array, queue: BucketQueue, n: int) -> None:
    """Merge the groups with lcp = n, and reactivate the suffixes with free_length = n."""
    entry = queue[n]
    while entry:
        rank, entry = to_int64(queue[entry]), queue[entry + 1]
        suffix = suffixes[rank]
        if suffix.lcp == n and suffix.parent == rank:
            suffix.parent = _find_root(suffixes, rank - 1)
            suffixes[suffix.parent].end = suffix.end
        if suffix.free_length == n:
            set_active(tree, rank, suffix.start, True)


@compile_helper
def _get_scheduled_groups(
    suffixes: Suffixes, queue: BucketQueue, n: int, buffer: IntArray
) -> IntArray:
    entry, size = queue[n], 0
    while entry:
        group, entry = _find_root(suffixes, to_int64(queue[entry])), queue[entry + 1]
        if suffixes[group].visited_n != n:
            suffixes[group].visited_n = n
            buffer[size], size = group, size + 1
    return buffer[:size]


@compile_helper
def _find_occurrences(
    suffixes: Suffixes,
    tree: Int32Array,
    queue: BucketQueue,
    group: int,
    n: int,
    heap: list[int],
    occurrences: IntArray,
) -> int:
    """Write a repeat's non-overlapping starts to `occurrences`, and return their count.

    If `group` is not a repeat, reschedule it at the largest n for which it can be, and return 0.
    """
    end = to_int64(suffixes[group].end)
    max_distance = get_max_distance(tree, group, end)
    if max_distance < n:
        _enqueue_rank(queue, group, max_distance)
        return 0
    return collect_spaced_starts(tree, group, end, n, heap, occurrences)


@compile_helper
def _deactivate_overlaps(
    suffixes: Suffixes, ranks: Int32Array, tree: Int32Array, queue: BucketQueue, start: int, n: int
) -> None:
    """Deactivate suffixes that overlap [start, start + n); reschedule each at its free_length."""
    for position in range(start + n - 1, max(start - n, -1), -1):
        rank, free_length = to_int64(ranks[position]), max(start - position, 0)
        if not suffixes[rank].free_length:
            break
        suffixes[rank].free_length = free_length
        # A suffix whose group is a singleton until n = free_length need not be deactivated.
        if free_length < max(suffixes[rank].lcp, suffixes[min(rank + 1, len(ranks) - 1)].lcp):
            set_active(tree, rank, position, False)
            _enqueue_rank(queue, rank, free_length)
