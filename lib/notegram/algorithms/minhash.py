"""Grouping sets by Jaccard similarity, with MinHash signatures and banding."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from notegram.array_types import BoolArray, FloatArray, IntArray

type Signatures = NDArray[np.uint16]
"""Its last axis has `SIGNATURE_LENGTH` values."""
type Band = NDArray[np.uint32]
"""Two adjacent values of each set's signature, of shape (set_count,)."""

SIGNATURE_LENGTH = 128
BAND_COUNT = SIGNATURE_LENGTH // 2
_MIN_PAIRS_PER_ITEM = 0.25


class Bands(Protocol):
    """Signatures that are read one band at a time, and therefore need not fit in memory."""

    def __getitem__(self, band_index: int, /) -> Band: ...


def _mix_bits(values: NDArray[np.uint64]) -> NDArray[np.uint32]:
    """Hash each value to 32 bits with two rounds of multiplication and shifting."""
    values = (values ^ (values >> 32)) * np.uint64(0xD6E8FEB86659FD93)
    values = (values ^ (values >> 32)) * np.uint64(0xD6E8FEB86659FD93)
    return (values >> 32).astype(np.uint32)


# Multiplying by an odd number permutes the 32-bit integers.
_MULTIPLIERS = _mix_bits(np.arange(1, SIGNATURE_LENGTH + 1, dtype=np.uint64)) | 1


def hash_ngrams(
    symbols: IntArray, sequence_ids: IntArray, length: int
) -> tuple[NDArray[np.uint32], IntArray]:
    """Return the hash and the start index of each n-gram that lies within one sequence.

    Args:
        symbols: The concatenated sequences, of shape (symbol_count,).
        sequence_ids: The sequence of each symbol, non-decreasing, of shape (symbol_count,).
        length: The number of symbols in an n-gram.
    """
    window_count = max(len(symbols) - length + 1, 0)
    hashes = np.full(window_count, length, np.uint64)
    unsigned_symbols = symbols.astype(np.uint64)
    for offset in range(length):
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes += unsigned_symbols[offset : offset + window_count]
    starts = np.flatnonzero(sequence_ids[:window_count] == sequence_ids[length - 1 :])
    return _mix_bits(hashes[starts]), starts


def compute_signatures(
    elements: NDArray[np.uint32], set_indices: IntArray, set_count: int
) -> tuple[Signatures, IntArray]:
    """Return the signatures, of shape (set_count, SIGNATURE_LENGTH), and the sizes of sets.

    Args:
        elements: The hashed elements of all sets, possibly repeated, of shape (element_count,).
        set_indices: The set of each element, of shape (element_count,).
        set_count: The number of sets. The signature of an empty set is all zeros.
    """
    pairs = np.sort(set_indices.astype(np.int64) << 32 | elements)
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    elements, sizes = pairs.astype(np.uint32), np.bincount(pairs >> 32, minlength=set_count)
    starts = (sizes.cumsum() - sizes)[sizes > 0]
    minima, permuted = np.empty((SIGNATURE_LENGTH, len(starts)), np.uint32), np.empty_like(elements)
    for index, multiplier in enumerate(_MULTIPLIERS):
        np.minimum.reduceat(np.multiply(elements, multiplier, permuted), starts, out=minima[index])
    signatures = np.zeros((set_count, SIGNATURE_LENGTH), np.uint16)
    signatures[sizes > 0] = minima.T.astype(np.uint16)  # the low bits suffice to test equality
    return signatures, sizes


def split_into_bands(signatures: Signatures) -> NDArray[np.uint32]:
    """Return a view of `signatures` as `Bands`, of shape (BAND_COUNT, set_count)."""
    return signatures.view(np.uint32).T


def estimate_similarities(bands: Bands, left: IntArray, right: IntArray) -> FloatArray:
    """Estimate the Jaccard similarity of each pair of sets in `left` and `right`."""
    match_counts = np.zeros(2 * len(left), np.uint8)
    for band_index in range(BAND_COUNT if len(left) else 0):
        band = bands[band_index]
        match_counts += band.take(left).view(np.uint16) == band.take(right).view(np.uint16)
    return (match_counts[::2] + match_counts[1::2]) / SIGNATURE_LENGTH


def group_similar_sets(
    features: Iterable[Bands], is_comparable: BoolArray, exact_keys: IntArray, min_similarity: float
) -> IntArray:
    """Return, for each item, the smallest index in its connected component of similar items.

    An item has one set per feature, and two items are linked if their sets of any feature are
    similar. For each band, the items are sorted by that band and the next, and only neighbours with
    an equal band are compared. A band therefore costs O(n log n), however many items share it.

    Args:
        features: The signatures of all items, for each feature.
        is_comparable: Whether to use each signature, of shape (feature_count, item_count).
        exact_keys: Items with equal keys are always grouped, of shape (item_count,). The keys also
            break ties, so that the groups do not depend on the order of the items.
        min_similarity: The smallest estimated similarity that links two items.
    """
    labels = np.arange(len(exact_keys))
    rows = np.argsort(exact_keys, kind="stable")
    (repeats,) = np.nonzero(np.diff(exact_keys[rows]) == 0)
    labels = _merge_components(labels, rows[repeats], rows[repeats + 1])
    for bands, is_valid in zip(features, is_comparable, strict=True):
        labels = _link_neighbours(labels, bands, rows[is_valid[rows]], min_similarity)
    return labels


def _link_neighbours(
    labels: IntArray, bands: Bands, rows: IntArray, min_similarity: float
) -> IntArray:
    """Merge the components in `labels` of those `rows` that are similar neighbours in a band."""
    next_band, pending_pairs = bands[0][rows], list[IntArray]()
    for band_index in reversed(range(BAND_COUNT)):
        band = bands[band_index][rows]
        left, right = _find_neighbours(band, next_band, rows)
        pending_pairs.append((left << 32 | right)[labels[left] != labels[right]])
        next_band = band
        # A comparison reads every band, so the pairs of several bands share one.
        if not band_index or sum(map(len, pending_pairs)) >= len(labels) * _MIN_PAIRS_PER_ITEM:
            pairs, pending_pairs = np.sort(np.concatenate(pending_pairs)), []
            left, right = np.divmod(pairs[np.diff(pairs, prepend=-1) != 0], 2**32)
            is_similar = estimate_similarities(bands, left, right) >= min_similarity
            labels = _merge_components(labels, left[is_similar], right[is_similar])
    return labels


def _find_neighbours(band: Band, next_band: Band, rows: IntArray) -> tuple[IntArray, IntArray]:
    """Return the pairs of `rows` that share `band` and are adjacent when sorted by both bands."""
    order = np.argsort(band.astype(np.uint64) << 32 | next_band, kind="stable")
    (indices,) = np.nonzero(np.diff(band[order]) == 0)
    return rows[order[indices]], rows[order[indices + 1]]


def _merge_components(labels: IntArray, left: IntArray, right: IntArray) -> IntArray:
    """Add the edges `left`-`right` to `labels`, the smallest index in each node's component."""
    while (is_split := labels[left] != labels[right]).any():
        left, right = labels[left[is_split]], labels[right[is_split]]
        np.minimum.at(labels, np.maximum(left, right), np.minimum(left, right))
        while not np.array_equal(roots := labels[labels], labels):
            labels = roots
    return labels
