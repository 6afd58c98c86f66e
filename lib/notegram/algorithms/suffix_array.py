"""Suffix arrays and LCP arrays of many integer sequences."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from pydivsufsort import divsufsort
from threadpoolctl import ThreadpoolController

from notegram.algorithms.jit import compile_helper, compile_kernel
from notegram.algorithms.ragged import get_parent_indices
from notegram.array_types import IntArray

Int32Array = NDArray[np.int32]


def build_suffix_arrays(codes: IntArray, offsets: IntArray) -> Int32Array:
    """Return the sequences' suffix arrays, concatenated, each relative to its own sequence.

    Args:
        codes: Shape (token_count,). Non-negative integers.
        offsets: Shape (sequence_count + 1,). The start of each sequence.

    >>> build_suffix_arrays(np.array([1, 0, 1, 0, 0, 1]), np.array([0, 4, 6])).tolist()
    [3, 1, 2, 0, 0, 1]
    """
    # A call to divsufsort has the overhead of thousands of tokens, so all sequences are sorted
    # together, each terminated by a zero sentinel.
    text = np.insert(codes + 1, offsets[1:], 0)
    sequence_indices = get_parent_indices(offsets + np.arange(len(offsets)))
    with _find_openmp_libraries().limit(limits=1):  # waking a thread can take several milliseconds
        starts = divsufsort(text)
    return _split_suffix_array(starts, sequence_indices, offsets)


@cache
def _find_openmp_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


@compile_kernel
def _split_suffix_array(
    starts: Int32Array, sequence_indices: IntArray, offsets: IntArray
) -> Int32Array:
    """Group `starts` by sequence. It and `sequence_indices` have one entry per text position."""
    suffix_arrays = np.empty(offsets[-1], np.int32)
    write_offsets = offsets.copy()
    for start in starts[len(offsets) - 1 :]:  # the sentinels sort first
        sequence_index = sequence_indices[start]
        local_start = start - sequence_index - offsets[sequence_index]
        suffix_arrays[write_offsets[sequence_index]] = local_start
        write_offsets[sequence_index] += 1
    return suffix_arrays


@compile_helper
def build_lcp_array(codes: IntArray, suffix_array: Int32Array, ranks: Int32Array) -> Int32Array:
    """Return each suffix's longest common prefix with its predecessor (Kasai's algorithm).

    All arrays have shape (token_count,). `ranks` is the inverse permutation of `suffix_array`.
    """
    token_count = len(codes)
    lcp_array = np.empty(token_count, np.int32)
    length = 0
    for start in range(token_count):
        rank = ranks[start]
        previous_start = suffix_array[rank - 1] if rank else token_count
        max_length = token_count - max(start, previous_start)
        while length < max_length and codes[start + length] == codes[previous_start + length]:
            length += 1
        lcp_array[rank] = length if rank else 0
        length = max(lcp_array[rank] - 1, 0)
    return lcp_array
