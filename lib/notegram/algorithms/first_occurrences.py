"""The tokens that the cross-work measure counts: the first occurrence of each context in a work.

A context that is new has only new extensions. So one number per note, its *first order*, says at
which orders it counts: at that order and all higher ones.
"""

import numpy as np
from numpy.typing import NDArray

from notegram.algorithms.hash_table import mix_hash
from notegram.algorithms.jit import compile_inline, compile_kernel
from notegram.algorithms.ngrams import START_SYMBOL, Octave, compute_octave_shift
from notegram.algorithms.ragged import get_parent_indices
from notegram.array_types import BoolArray, FloatArray, IntArray


def find_first_orders(
    symbols: FloatArray,
    offsets: IntArray,
    work_indices: IntArray,
    is_counted: BoolArray,
    max_order: int,
    octave: Octave | None = None,
) -> NDArray[np.int8]:
    """Return, for each note, the lowest order at which its context is new in its work.

    It is `max_order + 1` if there is no such order up to `max_order`, or the work is not counted.

    Args:
        symbols: Shape (notes,), the concatenated melodies.
        offsets: Shape (melodies + 1,), the range of each melody in `symbols`.
        work_indices: Shape (melodies,), ascending: the work of each melody.
        is_counted: Shape (works,).
        max_order: The length of the longest context.
        octave: The octave shift that is applied before contexts are compared.

    >>> symbols, offsets = np.array([1.0, 2, 1, 2, 1]), np.array([0, 5])
    >>> find_first_orders(symbols, offsets, np.array([0]), np.array([True]), 2).tolist()
    [0, 1, 1, 2, 3]
    """
    work_offsets = np.searchsorted(work_indices, np.arange(len(is_counted) + 1))
    first_orders = np.full(len(symbols), max_order + 1, np.int8)
    # Arrow's buffers are read-only, for which numba would compile the kernel a second time.
    _lower_first_orders(
        first_orders,
        np.require(symbols, np.float64, ["C", "W"]),
        np.array(offsets, np.int64),
        work_offsets,
        np.flatnonzero(is_counted & (np.diff(offsets[work_offsets]) > 0)),
        max_order,
        *(octave or (0, 0)),
    )
    return first_orders


@compile_kernel
def _lower_first_orders(
    first_orders: NDArray[np.int8],
    symbols: FloatArray,
    offsets: IntArray,
    work_offsets: IntArray,
    works: IntArray,
    max_order: int,
    octave_start: int,
    octave_size: int,
) -> None:
    """Refine the contexts of each of `works` order by order, with a hash table of the work's size.

    A context's ID is the index of its first note in the work. The ID at order n follows from the
    ID at order n − 1 and the added symbol. `work_offsets` has each work's range of melodies.
    """
    for work in works:
        start = offsets[work_offsets[work]]
        length, slot_count = offsets[work_offsets[work + 1]] - start, 4
        while slot_count < 3 * length:
            slot_count *= 2
        slots, ids = np.empty(slot_count, np.int32), np.zeros((2, length), np.int32)
        shifts, added_symbols = np.empty(length), np.empty(length)
        added_bits = added_symbols.view(np.uint64)
        first_orders[start] = 0
        for order in range(1, max_order + 1):
            slots[:] = -1
            for melody in range(work_offsets[work], work_offsets[work + 1]):
                for note in range(offsets[melody], offsets[melody + 1]):
                    index = note - start
                    added_symbols[index] = START_SYMBOL
                    if note - order >= offsets[melody]:
                        if order == 1:
                            last = symbols[note - 1]
                            shifts[index] = compute_octave_shift(last, octave_start, octave_size)
                        added_symbols[index] = symbols[note - order] - shifts[index]
                    first_index = _insert_context(slots, ids[1 - order % 2], added_bits, index)
                    ids[order % 2, index] = first_index
                    if first_index == index and order < first_orders[note]:
                        first_orders[note] = order


@compile_inline
def _insert_context(
    slots: NDArray[np.int32],
    parent_ids: NDArray[np.int32],
    added_bits: NDArray[np.uint64],
    index: int,
) -> int:
    """Return the first index in `slots` with the parent ID and symbol of `index`, or insert it."""
    mask = len(slots) - 1
    slot = (
        np.int64(mix_hash(np.uint64(parent_ids[index]), added_bits[index]) >> np.uint64(32)) & mask
    )
    while slots[slot] >= 0:
        other = slots[slot]
        if parent_ids[other] == parent_ids[index] and added_bits[other] == added_bits[index]:
            return other
        slot = (slot + 1) & mask
    slots[slot] = index
    return index


def count_first_occurrences(
    first_orders: NDArray[np.int8],
    work_indices: IntArray,
    offsets: IntArray,
    shape: tuple[int, int],
) -> IntArray:
    """Return the cross-work tokens of each work at each order.

    Args:
        first_orders: The result of `find_first_orders`.
        work_indices: Shape (melodies,), the work of each melody.
        offsets: Shape (melodies + 1,), the range of each melody.
        shape: The shape of the result: (works, max_order + 1).
    """
    work_count, order_count = shape
    keys = work_indices[get_parent_indices(offsets)] * (order_count + 1) + first_orders
    histograms = np.bincount(keys, minlength=work_count * (order_count + 1))
    return histograms.reshape(work_count, -1)[:, :-1].cumsum(axis=1)
