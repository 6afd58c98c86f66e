"""Heaps' law: the number of types V among the first i tokens grows as i^ν."""

from typing import NamedTuple

import numpy as np

from notegram.algorithms.ragged import get_offsets
from notegram.algorithms.token_sequences import TokenSequences
from notegram.array_types import FloatArray, IntArray

MAX_POINT_COUNT = 50  # log-spaced from the first token to the last; duplicates are dropped


class HeapsCurves(NamedTuple):
    token_counts: IntArray  # (point_count,): i
    type_counts: IntArray  # (point_count,): V(i)
    offsets: IntArray  # (work_count + 1,): each work's first point
    exponents: FloatArray  # (work_count,): ν


def fit_heaps_curves(sequences: TokenSequences) -> HeapsCurves:
    """Return each work's curve V(i), and the least-squares slope of log V on log i.

    Args:
        sequences: Works with at least one token each. The slope of a single token is NaN.
    """
    work_sizes = np.diff(sequences.offsets)[:, None]
    token_counts = np.rint(work_sizes ** np.linspace(0, 1, MAX_POINT_COUNT)).astype(np.int64)
    is_distinct = np.diff(token_counts, prepend=0) > 0
    # Types are numbered in order of first occurrence, so the running maximum counts them.
    max_type_indices = np.maximum.accumulate(sequences.type_indices)
    token_indices = sequences.offsets[:-1, None] + token_counts - 1
    type_counts = max_type_indices[token_indices] - sequences.type_offsets[:-1, None] + 1
    x = np.log(token_counts)
    x = (x - x.mean(axis=1, where=is_distinct, keepdims=True)) * is_distinct
    with np.errstate(invalid="ignore"):
        exponents = (x * np.log(type_counts)).sum(axis=1) / (x * x).sum(axis=1)
    offsets = get_offsets(is_distinct.sum(axis=1))
    return HeapsCurves(token_counts[is_distinct], type_counts[is_distinct], offsets, exponents)
