"""The token sequences of a batch of works, as integer codes with readable labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from notegram.algorithms.jit import compile_helper, compile_kernel
from notegram.algorithms.ragged import concatenate_ranges, get_offsets, get_parent_indices
from notegram.array_types import IntArray


@dataclass(frozen=True)
class TokenSequences:
    """Each work has its own types, numbered from 0 in order of first occurrence."""

    codes: IntArray  # (token_count,): each token's type number within its work
    offsets: IntArray  # (work_count + 1,): each work's first token
    labels: pa.Array  # (type_count,): the types of all works, concatenated
    lengths: IntArray  # (type_count,): in notes, letters or input tokens
    type_offsets: IntArray  # (work_count + 1,): each work's first type

    @classmethod
    def from_dictionary(
        cls, indices: IntArray, offsets: IntArray, labels: pa.Array, lengths: IntArray
    ) -> TokenSequences:
        """Convert tokens that are encoded with one dictionary for all works.

        Args:
            indices: Shape (token_count,). Each token's index into `labels` and `lengths`.
            offsets: Shape (work_count + 1,). Each work's first token.
            labels: The distinct labels.
            lengths: The length of each label's unit.
        """
        codes, first_tokens = _factorize_spans(indices, np.arange(len(indices) + 1), offsets)
        label_indices = indices[first_tokens]
        type_offsets = np.searchsorted(first_tokens, offsets)
        return cls(codes, offsets, labels.take(label_indices), lengths[label_indices], type_offsets)

    @cached_property
    def type_indices(self) -> IntArray:
        """Each token's index into `labels` and `lengths`."""
        return self.codes + self.type_offsets[get_parent_indices(self.offsets)]

    def merge_spans(self, boundaries: IntArray, separator: str) -> TokenSequences:
        """Merge the tokens between each two consecutive boundaries into one token.

        Args:
            boundaries: Ascending token offsets, which include all of `offsets`.
            separator: Joins the labels of the merged tokens.
        """
        offsets = np.searchsorted(boundaries, self.offsets)
        codes, first_spans = _factorize_spans(self.codes, boundaries, offsets)
        starts = boundaries[first_spans]
        sizes = boundaries[first_spans + 1] - starts
        members = self.type_indices[concatenate_ranges(starts, sizes)]
        member_offsets = get_offsets(sizes)
        member_labels = pa.LargeListArray.from_arrays(member_offsets, self.labels.take(members))
        lengths = np.diff(get_offsets(self.lengths[members])[member_offsets])
        labels = pc.binary_join(member_labels, separator)
        type_offsets = np.searchsorted(first_spans, offsets)
        return TokenSequences(codes, offsets, labels, lengths, type_offsets)


@compile_kernel
def _factorize_spans(
    values: IntArray, boundaries: IntArray, offsets: IntArray
) -> tuple[IntArray, IntArray]:
    """Number the distinct spans of each work in order of first occurrence.

    Span i is `values[boundaries[i]:boundaries[i + 1]]`, and `offsets` has each work's first span.
    Returns the codes, shape (span_count,), and each type's first span, shape (type_count,).
    """
    span_count = len(boundaries) - 1
    codes, first_spans = np.empty(span_count, np.int64), np.empty(span_count, np.int64)
    type_count = 0
    for work_index in range(len(offsets) - 1):
        type_offset, slot_count = type_count, 2
        while slot_count < 2 * (offsets[work_index + 1] - offsets[work_index]):
            slot_count *= 2
        slots = np.empty(slot_count, np.int64)  # a hash table of first spans, with linear probing
        slots[:] = -1
        for span in range(offsets[work_index], offsets[work_index + 1]):
            slot = _hash_span(values, boundaries, span) & (slot_count - 1)
            while slots[slot] >= 0 and not _are_spans_equal(values, boundaries, span, slots[slot]):
                slot = (slot + 1) & (slot_count - 1)
            if slots[slot] < 0:
                slots[slot] = first_spans[type_count] = span
                codes[span] = type_count - type_offset
                type_count += 1
            codes[span] = codes[slots[slot]]
    return codes, first_spans[:type_count]


@compile_helper
def _hash_span(values: IntArray, boundaries: IntArray, span: int) -> int:
    state = 0
    for index in range(boundaries[span], boundaries[span + 1]):
        state = (state + values[index] + 1) * 0x2545F4914F6CDD1D
        state ^= state >> 32
    return state


@compile_helper
def _are_spans_equal(values: IntArray, boundaries: IntArray, span: int, other_span: int) -> bool:
    start, other_start = boundaries[span], boundaries[other_span]
    size = boundaries[span + 1] - start
    if size != boundaries[other_span + 1] - other_start:
        return False
    index = 0
    while index < size and values[start + index] == values[other_start + index]:
        index += 1
    return index == size
