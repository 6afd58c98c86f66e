"""Converting parsed pieces to rows of the works and events tables."""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from typing import Any

import numpy as np
import pyarrow as pa

from notegram import arrow_arrays
from notegram.array_types import IntArray
from notegram.corpus import schemas
from notegram.music import fingerprints, keys, pitch, spelling
from notegram.music.runs import get_run_offsets
from notegram.music.score import GRACE, Degrees, Piece, Score, Text, Tokens
from notegram.music.score_batch import ScoreBatch, batch_scores
from notegram.music.ties import Ties

_SOURCE_COLUMNS = ("source", "path", "folder", "work", "format", "status")
WORKS = pa.schema([field for field in schemas.WORKS if field.name not in _SOURCE_COLUMNS])

_TIE_LABELS = arrow_arrays.wrap_strings(["start", "stop", "continue"])
_MODE_LABELS = arrow_arrays.wrap_strings(keys.MODES)

type Columns = dict[str, Any]


def tabulate_pieces(pieces: Sequence[Piece], work_ids: Sequence[int]) -> tuple[pa.Table, pa.Table]:
    """Return the works (schema `WORKS`) and the events of pieces, in input order.

    Args:
        pieces: Pieces from `formats.parse_file` whose `error` is None.
        work_ids: The `work_id` of each piece.
    """
    remaining_ids = np.array(work_ids, np.int64)
    works, events = [], []
    for batch, work_columns, event_columns in _tabulate_batches(pieces):
        batch_ids, remaining_ids = remaining_ids[: len(batch)], remaining_ids[len(batch) :]
        works.append(_build_table(WORKS, _get_header_columns(batch, batch_ids) | work_columns))
        event_counts = np.asarray(work_columns["written_notes"], np.int64)
        id_columns = _get_event_id_columns(batch_ids, event_counts)
        events.append(_build_table(schemas.EVENTS, id_columns | event_columns))
    if not works:
        return WORKS.empty_table(), schemas.EVENTS.empty_table()
    return pa.concat_tables(works), pa.concat_tables(events).unify_dictionaries()


def _tabulate_batches(
    pieces: Sequence[Piece],
) -> Iterator[tuple[Sequence[Piece], Columns, Columns]]:
    """Yield batches of consecutive pieces of one class, with their work and event columns."""
    for piece_class, group in groupby(pieces, type):
        run: list[Any] = list(group)
        if piece_class is Score:
            for batch in batch_scores(run):
                yield batch.scores, _get_score_work_columns(batch), _get_score_event_columns(batch)
        elif piece_class is Degrees:
            yield run, *_tabulate_degrees(run)
        elif piece_class is Tokens:
            yield run, *_tabulate_tokens(run)
        else:
            yield run, *_tabulate_texts(run)


def _build_table(schema: pa.Schema, columns: Columns) -> pa.Table:
    """Convert `columns` to the types of `schema`; missing columns are null."""
    row_count = len(columns["work_id"])
    arrays = [_build_array(columns.get(field.name), field.type, row_count) for field in schema]
    return pa.Table.from_arrays(arrays, schema=schema)


def _build_array(values: Any, data_type: pa.DataType, row_count: int) -> pa.Array:
    if values is None:
        return pa.nulls(row_count, data_type)
    if isinstance(values, pa.Array):
        return values
    if not isinstance(values, np.ndarray):
        return pa.array(values, data_type)
    if data_type == pa.bool_():
        return arrow_arrays.wrap_booleans(values)
    return arrow_arrays.wrap_numbers(np.ascontiguousarray(values, f"i{data_type.byte_width}"))


def _get_header_columns(pieces: Sequence[Piece], work_ids: IntArray) -> Columns:
    return {
        "work_id": work_ids,
        "title": [normalize_name(piece.title) for piece in pieces],
        "composer": [normalize_name(piece.composer) for piece in pieces],
        "year": [piece.year for piece in pieces],
    }


def normalize_name(text: str | None) -> bytes | None:
    """Return `text` as UTF-8 in NFC with collapsed white space, or None if it is blank."""
    if not text:
        return None
    name = unicodedata.normalize("NFC", " ".join(text.split()))
    return name.encode(errors="replace") or None  # an escape sequence can give a lone surrogate


def _get_event_id_columns(work_ids: IntArray, event_counts: IntArray) -> Columns:
    offsets = get_run_offsets(event_counts).repeat(event_counts)
    return {
        "work_id": work_ids.repeat(event_counts),
        "note": np.arange(1, len(offsets) + 1) - offsets,
    }


def _get_score_event_columns(batch: ScoreBatch) -> Columns:
    noteheads, segments = batch.noteheads, batch.resolved_keys
    segment = segments.notehead_segment
    return {
        "part": noteheads.part,
        "voice": noteheads.voice,
        "bar": batch.bars.number,
        "onset": noteheads.onset,
        "bar_position": batch.bars.position,
        "duration": noteheads.duration,
        "sounding_duration": arrow_arrays.wrap_numbers(batch.ties.duration, batch.ties.is_attack),
        "written_pitch": spelling.get_pitch_labels(batch.get_pitches(written=True)),
        "pitch": spelling.get_pitch_labels(batch.get_pitches()),
        "midi": noteheads.midi,
        "tie": _get_tie_labels(batch.ties),
        "grace": noteheads.flags & GRACE > 0,
        "top_line": batch.is_top_line,
        "melody": batch.is_melody,
        "lead": batch.is_lead,
        "segment": segment - noteheads.broadcast_score_values(segments.first_segment),
        "tonic": pitch.get_pitch_class(segments.tonic)[segment],
        "causal_tonic": batch.causal_tonics,
        "mode": arrow_arrays.wrap_labels(segments.mode[segment], _MODE_LABELS),
    }


def _get_tie_labels(ties: Ties) -> pa.Array:
    flags = np.zeros(len(ties.is_attack), np.int16)
    flags[ties.starts] = 1
    flags[ties.stops] |= 2
    return arrow_arrays.wrap_labels(np.maximum(flags - 1, 0), _TIE_LABELS, flags > 0)


def _get_score_work_columns(batch: ScoreBatch) -> Columns:
    noteheads, work_count = batch.noteheads, len(batch.scores)
    continuation_counts = np.bincount(noteheads.work[~batch.ties.is_attack], minlength=work_count)
    return {
        "kind": ["score"] * work_count,
        "parts": np.bincount(noteheads.work[noteheads.find_part_starts()], minlength=work_count),
        "notes": noteheads.counts - continuation_counts,
        "written_notes": noteheads.counts,
        "divisions": [score.divisions for score in batch.scores],
        "fingerprint": arrow_arrays.wrap_numbers(
            fingerprints.hash_scores(noteheads, batch.ties), noteheads.counts > 0
        ),
    } | _get_opening_key_columns(batch)


def _get_opening_key_columns(batch: ScoreBatch) -> Columns:
    segments = batch.resolved_keys
    first = segments.first_segment
    # Only a declared key is known for a score without notes.
    has_key = ((batch.noteheads.counts > 0) | (segments.source[first] == keys.DECLARED)).tolist()
    columns = {
        "tonic": map(pitch.format_tonic, segments.tonic[first].tolist()),
        "mode": (keys.MODES[mode] for mode in segments.mode[first].tolist()),
        "key_source": (keys.SOURCES[source] for source in segments.source[first].tolist()),
    }
    return {
        name: [value if is_valid else None for value, is_valid in zip(values, has_key, strict=True)]
        for name, values in columns.items()
    }


def _tabulate_degrees(tunes: Sequence[Degrees]) -> tuple[Columns, Columns]:
    counts = [len(tune.steps) for tune in tunes]
    contents = [f"{tune.mode} {list(tune.steps)}" for tune in tunes]
    works, events = _tabulate_sequences("degrees", counts, contents)
    works["variant"] = [tune.variant for tune in tunes]
    works["mode"] = [tune.mode for tune in tunes]
    works["key_source"] = [keys.SOURCES[keys.DECLARED]] * len(tunes)
    modes = np.repeat([keys.MODES.index(tune.mode) for tune in tunes], counts)
    events["mode"] = arrow_arrays.wrap_labels(modes, _MODE_LABELS)
    events["step"] = np.fromiter(chain.from_iterable(tune.steps for tune in tunes), np.int16)
    return works, events


def _tabulate_texts(texts: Sequence[Text]) -> tuple[Columns, Columns]:
    counts = [len(text.words) for text in texts]
    works, events = _tabulate_sequences("text", counts, [" ".join(text.words) for text in texts])
    events["word"] = list(chain.from_iterable(text.words for text in texts))
    return works, events


def _tabulate_tokens(pieces: Sequence[Tokens]) -> tuple[Columns, Columns]:
    counts = [len(piece.tokens) for piece in pieces]
    contents = ["\0".join(piece.tokens) for piece in pieces]  # a token may contain a space
    works, events = _tabulate_sequences("tokens", counts, contents)
    events["word"] = list(chain.from_iterable(piece.tokens for piece in pieces))
    return works, events


def _tabulate_sequences(
    kind: str, counts: list[int], contents: list[str]
) -> tuple[Columns, Columns]:
    """Return the columns common to works without rhythm; `contents` are the texts to hash."""
    works = {
        "kind": [kind] * len(counts),
        "parts": [min(count, 1) for count in counts],
        "notes": counts,
        "written_notes": counts,
        "fingerprint": [
            fingerprints.hash_text(content) if count else None
            for count, content in zip(counts, contents, strict=True)
        ],
    }
    all_true = np.ones(sum(counts), np.bool_)
    events = {
        "part": all_true.astype(np.int16),
        "voice": all_true.astype(np.int16),
        "grace": ~all_true,
        "top_line": all_true,
        "melody": all_true,
        "lead": all_true,
        "segment": np.zeros(len(all_true), np.int16),
    }
    return works, events
