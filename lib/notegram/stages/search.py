"""Find the occurrences of a pattern in a batch of works. Occurrences may overlap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from notegram.algorithms.ragged import get_offsets, get_parent_indices
from notegram.array_types import IntArray
from notegram.music import units
from notegram.music.encoding import Encoding
from notegram.stages.patterns import GChords, Melody, Notes, Pattern, Tokens, Words
from notegram.stages.selection import nest_events

MATCH_SCHEMA = pa.schema(
    {
        "source": pa.string(),
        "work": pa.int32(),
        "title": pa.string(),
        "part": pa.int16(),
        "bar": pa.int32(),
        "onset": pa.float64(),
        "last_bar": pa.int32(),
        "note": pa.int32(),
        "parts": pa.string(),
        "found": pa.string(),
    }
)
WORK_COLUMNS = ["work_id", "source", "work", "title", "kind", "divisions", "written_notes"]

_POSITION_COLUMNS = ["note", "part", "bar", "onset"]
_TOKEN_BATCH_SIZE = 50_000


class _Matches(NamedTuple):
    """Spans of equal length in a token sequence."""

    starts: IntArray  # (match_count,): token indices
    length: int
    event_indices: IntArray  # (token_count,): each token's row in the events
    labels: pa.Array  # (token_count,)
    separator: str = " "


@dataclass(frozen=True)
class Search:
    """A pattern, with the options `written` and `melody` of `config.Find`."""

    pattern: Pattern
    written: bool = False
    melody: str = "auto"

    @property
    def event_columns(self) -> list[str]:
        """The events columns that `iterate_matches` reads."""
        match self.pattern:
            case Melody(kinds=kinds):
                columns = (name for kind in kinds for name in self._get_encoding(kind).columns)
                return [*_POSITION_COLUMNS, "pitch", *columns]
            case Words() | Tokens():
                return [*_POSITION_COLUMNS, "word"]
        return [*_POSITION_COLUMNS, *units.get_note_columns(self.written)]

    def iterate_matches(self, works: pa.Table, events: pa.Table) -> Iterator[pa.RecordBatch]:
        """Yield batches of `MATCH_SCHEMA`, in the order of `works`.

        Args:
            works: The `WORK_COLUMNS` of works of a single kind, and optionally `melody_part`.
            events: The `event_columns` of their events, in the same order.
        """
        work_indices = get_parent_indices(get_offsets(works["written_notes"].to_numpy()))
        match self.pattern:
            case Melody() as pattern:
                encoding = self._get_encoding(works["kind"][0].as_py())
                matches = _search_melodies(pattern, encoding, works, events, work_indices)
            case Tokens(tokens):
                matches = _search_strings(tokens, False, _nest_batch(works, events, ["word"]))
            case Words(words, as_fragments):
                matches = _search_strings(words, as_fragments, _nest_batch(works, events, ["word"]))
            case pattern:
                scores = _nest_batch(works, events, units.get_note_columns(self.written))
                sequences = units.NoteSequences.from_scores(scores, self.written)
                matches = _search_notes(pattern, sequences)
        batch_size = max(1, _TOKEN_BATCH_SIZE // matches.length)
        for offset in range(0, len(matches.starts), batch_size):
            batch = matches._replace(starts=matches.starts[offset : offset + batch_size])
            yield from _tabulate_matches(batch, works, events, work_indices).to_batches()

    def _get_encoding(self, kind: str) -> Encoding:
        return Encoding(kind, "pitch", self.melody, mode=None)


def _nest_batch(works: pa.Table, events: pa.Table, columns: list[str]) -> pa.RecordBatch:
    [batch] = nest_events(works.combine_chunks(), events, columns).to_batches()
    return batch


def _find_starts(
    tokens: np.ndarray, pattern: Sequence[int] | IntArray, sequence_ids: IntArray
) -> IntArray:
    """Return the indices at which `pattern` occurs in `tokens`, within a single sequence.

    >>> _find_starts(np.array([5, 5, 5, 5, 5]), [5, 5], np.array([0, 0, 0, 1, 1])).tolist()
    [0, 1, 3]
    """
    starts = np.flatnonzero(tokens[: max(0, len(tokens) - len(pattern) + 1)] == pattern[0])
    for offset in range(1, len(pattern)):
        starts = starts[tokens[starts + offset] == pattern[offset]]
    return starts[sequence_ids[starts] == sequence_ids[starts + len(pattern) - 1]]


def _search_melodies(
    pattern: Melody, encoding: Encoding, works: pa.Table, events: pa.Table, work_indices: IntArray
) -> _Matches:
    encoded = encoding.encode_events(works, events)
    assert encoded.event_indices is not None
    rows, is_score = encoded.event_indices, encoding.kind == "score"
    melody_ids = work_indices[rows] << 16 | events["part"].fill_null(0).to_numpy()[rows]
    intervals = np.where(np.diff(melody_ids) == 0, np.diff(encoded.symbols), np.nan)
    pattern_intervals = pattern.semitones if is_score else pattern.steps
    labels = events["pitch" if is_score else "step"].take(rows).combine_chunks()
    starts = _find_starts(intervals, pattern_intervals, melody_ids)
    return _Matches(starts, len(pattern_intervals) + 1, rows, labels)


def _search_notes(pattern: Notes | GChords, sequences: units.NoteSequences) -> _Matches:
    chords = pattern.chords if isinstance(pattern, GChords) else (pattern.labels,)
    codes = _look_up_labels([label for chord in chords for label in chord], sequences.labels)
    starts = _find_starts(sequences.label_indices, codes, get_parent_indices(sequences.offsets))
    separator = units.TOKEN_SEPARATOR
    if isinstance(pattern, GChords):
        # The score's g-chord boundaries must coincide with the pattern's.
        boundaries, separator = sequences.chord_offsets, units.CHORD_SEPARATOR
        first_chords = np.searchsorted(boundaries, starts)
        is_aligned = np.ones(len(starts), bool)
        for index, offset in enumerate(get_offsets([len(chord) for chord in chords])):
            is_aligned &= boundaries.take(first_chords + index, mode="clip") == starts + offset
        starts = starts[is_aligned]
    labels = pa.DictionaryArray.from_arrays(sequences.label_indices, sequences.labels)
    return _Matches(starts, len(codes), sequences.event_indices, labels, separator)


def _search_strings(strings: Sequence[str], as_fragments: bool, works: pa.RecordBatch) -> _Matches:
    words = units.encode_words(works)
    pattern = units.encode_words(pa.record_batch({"word": [strings]}))
    tokens, rows, separator = words, np.arange(len(words.codes)), units.TOKEN_SEPARATOR
    if as_fragments:
        tokens, pattern = units.split_fragments(words), units.split_fragments(pattern)
        letter_offsets = get_offsets(tokens.lengths[tokens.type_indices])[:-1]
        word_ends = np.cumsum(words.lengths[words.type_indices])
        rows = np.searchsorted(word_ends, letter_offsets, side="right")
        separator = units.FRAGMENT_SEPARATOR
    codes = _look_up_labels(tokens.labels, pattern.labels)[tokens.type_indices]
    starts = _find_starts(codes, pattern.codes, get_parent_indices(tokens.offsets))
    labels = pa.DictionaryArray.from_arrays(tokens.type_indices, tokens.labels)
    return _Matches(starts, len(pattern.codes), rows, labels, separator)


def _look_up_labels(labels: Sequence[str] | pa.Array, dictionary: pa.Array) -> np.ndarray:
    """Return each label's index in `dictionary`, or -1 if it is absent."""
    return pc.index_in(pa.array(labels, pa.string()), dictionary).fill_null(-1).to_numpy()


def _tabulate_matches(
    matches: _Matches, works: pa.Table, events: pa.Table, work_indices: IntArray
) -> pa.Table:
    token_indices = matches.starts[:, None] + np.arange(matches.length)
    rows = matches.event_indices[token_indices]
    first_events = events.select(_POSITION_COLUMNS).take(rows[:, 0])
    match_works = works.take(work_indices[rows[:, 0]])
    labels = matches.labels.take(token_indices.ravel()).cast(pa.string())
    quarters = first_events["onset"].to_numpy() / match_works["divisions"].to_numpy()
    columns = {name: match_works[name] for name in ("source", "work", "title")}
    columns |= {name: first_events[name] for name in _POSITION_COLUMNS}
    columns |= {
        "onset": pa.array(quarters, from_pandas=True),  # null in works without rhythm
        "last_bar": events["bar"].take(rows[:, -1]),
        "parts": _format_parts(events["part"], rows),
        "found": _join_strings(labels, np.full(len(rows), matches.length), matches.separator),
    }
    return pa.table(columns).select(MATCH_SCHEMA.names).cast(MATCH_SCHEMA)


def _format_parts(parts: pa.ChunkedArray, rows: IntArray) -> pa.Array:
    """Return the distinct parts of each match, given its events `rows`, shape (matches, length)."""
    sorted_parts = np.sort(parts.take(rows.ravel()).fill_null(0).to_numpy().reshape(rows.shape))
    is_distinct = np.diff(sorted_parts, prepend=0) != 0
    labels = pa.array(sorted_parts[is_distinct]).cast(pa.string())
    return _join_strings(labels, is_distinct.sum(axis=1), " ")


def _join_strings(strings: pa.Array, sizes: IntArray, separator: str) -> pa.Array:
    return pc.binary_join(pa.ListArray.from_arrays(get_offsets(sizes), strings), separator)
