"""The units of the Zipf analysis: notes and g-chords, words and fragments, and plain tokens.

The input is one row per work, with `divisions` and a list column for each events column.
"""

from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from notegram.algorithms.ragged import get_offsets, get_parent_indices
from notegram.array_types import IntArray
lazy from notegram.algorithms.ngca import find_ngca_boundaries
lazy from notegram.algorithms.token_sequences import TokenSequences

CHORD_SEPARATOR = "&"
TOKEN_SEPARATOR = " "  # within an nGCA unit of notes or tokens; the paper's `-` also means flat
FRAGMENT_SEPARATOR = "-"


def get_note_columns(written: bool) -> list[str]:
    """Return the events columns with a note's onset, duration and pitch.

    Args:
        written: Use noteheads at written pitch instead of tied notes at concert pitch.
    """
    if written:
        return ["onset", "duration", "written_pitch"]
    return ["onset", "sounding_duration", "pitch"]


def format_duration(quarters: Fraction) -> str:
    """Format a duration in `quarters` as the paper does. `Fraction` parses it back exactly.

    >>> [format_duration(Fraction(*ratio)) for ratio in [(1, 1), (7, 8), (0, 1), (1, 3)]]
    ['1.0', '0.875', '0.0', '1/3']
    """
    return str(float(quarters) if 4096 % quarters.denominator == 0 else quarters)


@dataclass(frozen=True)
class NoteSequences:
    """The notes of a batch of scores, sorted by work, onset and label."""

    label_indices: IntArray  # (note_count,)
    labels: pa.Array  # distinct and sorted, such as `1.0:B-3`
    event_indices: IntArray  # (note_count,): each note's row in the events of the batch
    offsets: IntArray  # (work_count + 1,): each work's first note
    chord_offsets: IntArray  # (chord_count + 1,): each g-chord's first note

    @classmethod
    def from_scores(cls, scores: pa.RecordBatch, written: bool) -> NoteSequences:
        """Label and sort the notes of `scores`, which has the `get_note_columns(written)`."""
        onsets, durations, pitches = (scores[name].flatten() for name in get_note_columns(written))
        rows = np.flatnonzero(durations.is_valid())  # a tie continuation has no sounding duration
        offsets = np.searchsorted(rows, _get_list_offsets(scores["onset"]))
        work_indices = get_parent_indices(offsets)
        indices, labels = _label_notes(
            durations.drop_null(), pitches.take(rows), scores["divisions"], work_indices
        )
        ticks = onsets.to_numpy()[rows]
        order = np.empty(len(rows), np.int64)
        for start, end in pairwise(offsets.tolist()):  # faster than one sort with three keys
            order[start:end] = start + np.lexsort((indices[start:end], ticks[start:end]))
        is_chord_start = np.append(np.diff(ticks[order], prepend=0) != 0, True)
        is_chord_start[offsets] = True
        return cls(indices[order], labels, rows[order], offsets, np.flatnonzero(is_chord_start))

    def to_tokens(self) -> TokenSequences:
        """Return the sequences with one token per note."""
        lengths = np.ones(len(self.labels), np.int64)
        return TokenSequences.from_dictionary(
            self.label_indices, self.offsets, self.labels, lengths
        )

    def shuffle_notes(self, seeds: list[int]) -> NoteSequences:
        """Return a copy with each score's notes permuted, and its g-chord sizes unchanged.

        Args:
            seeds: One seed per score.
        """
        permuted = self.label_indices.copy()
        for seed, (start, end) in zip(seeds, pairwise(self.offsets.tolist()), strict=True):
            np.random.default_rng(seed).shuffle(permuted[start:end])
        chord_keys = get_parent_indices(self.chord_offsets) * len(self.labels)
        return replace(self, label_indices=np.sort(chord_keys + permuted) - chord_keys)


def encode_words(texts: pa.RecordBatch) -> TokenSequences:
    """Return the `word` lists of `texts`, with lengths in letters."""
    return _encode_strings(texts["word"].flatten(), _get_list_offsets(texts["word"]))


def encode_tokens(works: pa.RecordBatch) -> TokenSequences:
    """Return the `word` lists of `works` of the kind `tokens`. Each token has length 1."""
    sequences = encode_words(works)
    return replace(sequences, lengths=np.ones_like(sequences.lengths))


def split_fragments(words: TokenSequences) -> TokenSequences:
    """Split each of `words` after every vowel."""
    spaced = pc.replace_substring_regex(words.labels, "[aeiou]", r"\0 ")
    fragments = pc.split_pattern(pc.utf8_rtrim(spaced, " "), " ").take(words.type_indices)
    return _encode_strings(fragments.flatten(), _get_list_offsets(fragments)[words.offsets])


def compress_sequences(
    sequences: TokenSequences, seeds: list[int], separator: str
) -> TokenSequences:
    """Return the nGCA units of each work.

    Args:
        sequences: Notes, fragments or tokens.
        seeds: One tie-breaking seed per work.
        separator: Joins the labels within a unit.
    """
    boundaries = find_ngca_boundaries(sequences.codes, sequences.offsets, seeds)
    return sequences.merge_spans(boundaries, separator)


def _label_notes(
    ticks: pa.Array, pitches: pa.Array, divisions: pa.Array, work_indices: IntArray
) -> tuple[IntArray, pa.Array]:
    """Return each note's label index and the sorted labels, formatting each distinct note once."""
    division_indices, distinct_divisions = _encode_dictionary(divisions)
    duration_indices, numerators, denominators = _encode_pairs(
        *_encode_dictionary(ticks), division_indices[work_indices], distinct_divisions
    )
    quarters = map(Fraction, numerators.to_pylist(), denominators.to_pylist(), strict=True)
    durations = pa.array(map(format_duration, quarters), pa.string())
    pair_indices, *fields = _encode_pairs(duration_indices, durations, *_encode_dictionary(pitches))
    pair_labels = pc.binary_join_element_wise(*(field.cast(pa.string()) for field in fields), ":")
    labels = pair_labels.unique().sort()
    return pc.index_in(pair_labels, labels).to_numpy().astype(np.int64)[pair_indices], labels


def _encode_dictionary(values: pa.Array) -> tuple[IntArray, pa.Array]:
    """Return each value's index into the distinct values, and the distinct values."""
    encoded = values.dictionary_encode()
    return encoded.indices.to_numpy().astype(np.int64), encoded.dictionary


def _encode_pairs(
    left_indices: IntArray, left_values: pa.Array, right_indices: IntArray, right_values: pa.Array
) -> tuple[IntArray, pa.Array, pa.Array]:
    """Return each pair's index into the distinct pairs, and their left and right values."""
    indices, keys = _encode_dictionary(pa.array(left_indices * len(right_values) + right_indices))
    left_keys, right_keys = np.divmod(keys.to_numpy(), len(right_values))
    return indices, left_values.take(left_keys), right_values.take(right_keys)


def _encode_strings(strings: pa.Array, offsets: IntArray) -> TokenSequences:
    indices, labels = _encode_dictionary(strings)
    letter_counts = pc.utf8_length(labels).to_numpy().astype(np.int64)
    return TokenSequences.from_dictionary(indices, offsets, labels.cast(pa.string()), letter_counts)


def _get_list_offsets(lists: pa.Array) -> IntArray:
    return get_offsets(lists.value_lengths().to_numpy())
