"""The encoded melodies that surprisal models are built from, as Arrow tables and as arrays."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from notegram.algorithms.context_tree import MelodyLayout
from notegram.algorithms.ragged import get_offsets
from notegram.array_types import FloatArray, IntArray
from notegram.music.encoding import VOCABULARY_SCHEMA, Encoding, merge_vocabularies
from notegram.music.note_attributes import AttributedNotes

ALPHABET_SCHEMA = pa.schema([("column", pa.string()), *VOCABULARY_SCHEMA])
"""The distinct values of each note column that has an alphabet. Only symbols have labels."""

_ALPHABET_COLUMNS = ("symbol", "duration", "ioi")


def get_note_columns(encoding: Encoding) -> list[str]:
    """Return the names of the list columns of a melody table."""
    return ["symbol", *(attribute.name for attribute in encoding.attributes)]


def get_training_schema(encoding: Encoding) -> pa.Schema:
    """Return the columns of a melody table that training needs."""
    fields = {"fingerprint": pa.int64(), "ends_line": pa.bool_()}
    return pa.schema(fields | dict.fromkeys(get_note_columns(encoding), pa.list_(pa.float64())))


def tabulate_melodies(
    works: pa.Table, events: pa.Table, encoding: Encoding, work_folds: IntArray
) -> tuple[pa.Table, pa.Table]:
    """Return one row per non-empty melody of a chunk, and its alphabets as `ALPHABET_SCHEMA`.

    Besides `get_training_schema`, a melody has `source`, `work`, `chunk`, `fold`, and
    `first_note`, the index of its first note among the chunk's encoded notes.

    Args:
        works: The selected works of one chunk.
        events: Their events, with `encoding.columns`.
        encoding: Maps the events to symbols and attributes.
        work_folds: The fold of each work.
    """
    encoded = encoding.encode_events(works, events)
    work_indices = encoded.work_indices[np.diff(encoded.offsets) > 0]
    offsets = np.unique(encoded.offsets)
    ends_line = np.diff(work_indices, append=-1) != 0
    if encoding.melody == "parts":
        assert encoded.event_indices is not None
        parts = events["part"].take(encoded.event_indices[offsets[:-1]]).fill_null(0).to_numpy()
        ends_line |= np.diff(parts, append=-1) != 0
    melodies = works.select(["source", "work", "chunk", "fingerprint"]).take(work_indices)
    columns = {"fold": work_folds[work_indices], "first_note": offsets[:-1], "ends_line": ends_line}
    note_columns = {"symbol": encoded.symbols} | encoded.attributes
    for name, values in note_columns.items():
        columns[name] = pa.ListArray.from_arrays(offsets, values)

    vocabularies = {
        name: _tabulate_distinct(values)
        for name, values in note_columns.items()
        if name in _ALPHABET_COLUMNS
    }
    if encoding.has_labels:
        vocabularies["symbol"] = encoded.build_vocabulary()
    melodies = pa.table(dict(zip(melodies.column_names, melodies.columns, strict=True)) | columns)
    return melodies, tabulate_alphabets(vocabularies)


def _tabulate_distinct(values: FloatArray) -> pa.Table:
    distinct = pc.unique(pa.array(values[~np.isnan(values)]))
    return pa.table([distinct, pa.nulls(len(distinct), pa.string())], schema=VOCABULARY_SCHEMA)


def tabulate_alphabets(vocabularies: dict[str, pa.Table]) -> pa.Table:
    """Return `vocabularies`, which are keyed by note column, as one `ALPHABET_SCHEMA` table."""
    return pa.concat_tables(
        pa.table([pa.repeat(name, len(rows)), *rows.columns], schema=ALPHABET_SCHEMA)
        for name, rows in vocabularies.items()
    )


def merge_alphabets(tables: Iterable[pa.Table]) -> dict[str, pa.Table]:
    """Return the sorted vocabulary of each note column, from `ALPHABET_SCHEMA` tables."""
    rows = pa.concat_tables(tables)
    return {
        name: merge_vocabularies([rows.filter(pc.equal(rows["column"], name)).drop("column")])
        for name in _ALPHABET_COLUMNS
    }


def get_alphabet_arrays(vocabularies: dict[str, pa.Table]) -> dict[str, FloatArray]:
    """Return the symbols of each of the `vocabularies` from `merge_alphabets`."""
    return {name: rows["symbol"].to_numpy() for name, rows in vocabularies.items()}


def concatenate_melodies(
    tables: list[pa.Table], encoding: Encoding, alphabets: dict[str, FloatArray]
) -> tuple[AttributedNotes, MelodyLayout]:
    """Return the notes of the melody `tables`, in order, with the given `alphabets`."""
    schema = get_training_schema(encoding)
    melodies = pa.concat_tables(table.select(schema.names).cast(schema) for table in tables)
    offsets = get_offsets(pc.list_value_length(melodies["symbol"]).to_numpy())
    columns = {
        name: pc.list_flatten(melodies[name]).to_numpy() for name in get_note_columns(encoding)
    }
    layout = MelodyLayout(offsets, melodies["ends_line"].to_numpy())
    return AttributedNotes(columns, alphabets, offsets), layout
