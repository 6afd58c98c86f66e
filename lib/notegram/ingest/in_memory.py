"""Storing pieces that are already parsed as a corpus, in this process."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from notegram import digests
from notegram.corpus import schemas
from notegram.corpus.chunk import Chunk
from notegram.corpus.manifest import MANIFEST, Corpus
from notegram.errors import NotegramError
from notegram.ingest import chunk_files, chunk_tables, corpus_statistics, planner
from notegram.ingest.entries import Entry
from notegram.ingest.metadata_types import CREDIT_COLUMNS
from notegram.music.score import Piece, Score, Tokens
from notegram.storage import filesystem

_MAX_VALUES_PER_CHUNK = 2_000_000
_METADATA_TYPES = (
    (pa.types.is_boolean, pa.bool_()),
    (pa.types.is_integer, pa.int64()),
    (pa.types.is_floating, pa.float64()),
    (pa.types.is_decimal, pa.float64()),
)


def write_corpus(
    pieces: Sequence[Score | Tokens],
    source_name: str,
    directory: str,
    extra_columns: pa.Table | None = None,
) -> Corpus:
    """Write `pieces` as the works of one file, and return the corpus.

    Args:
        pieces: At least one valid piece. They are numbered from 1.
        source_name: The `source` of every work.
        directory: A new directory that no other process uses.
        extra_columns: One row per piece, added to `works` like metadata.
    """
    format = "tokens" if isinstance(pieces[0], Tokens) else "notes"
    entry = Entry(source_name, source_name, format=format, status="ok")
    chunks: list[Chunk] = []
    for works in _split_pieces(pieces):
        tables = chunk_tables.tabulate_files([chunk_tables.ParsedFile(entry, None, works)])
        if extra_columns is not None:
            rows = extra_columns.slice(min(works) - 1, len(works))
            tables["works"] = _append_columns(tables["works"], rows)
        digest = _hash_tables(tables["works"], tables["events"])
        digest_index = tables["sources"].schema.get_field_index("digest")
        tables["sources"] = tables["sources"].set_column(digest_index, "digest", [[digest]])
        chunk = chunk_files.write_chunk(directory, digest[:16], tables)
        chunks.append(replace(chunk, file_counts={}) if chunks else chunk)
    signatures_uris = [f"{directory}/{chunk.get_table_path('signatures')}" for chunk in chunks]
    revision = digests.hash_values(planner.get_parser_key(None), [chunk.id for chunk in chunks])
    corpus = Corpus(directory, chunks, revision=revision)
    corpus = corpus_statistics.write_duplicates(corpus, signatures_uris, directory)
    filesystem.write_json(f"{directory}/{MANIFEST}", corpus.to_manifest())
    return corpus


def _split_pieces(pieces: Sequence[Score | Tokens]) -> Iterator[dict[int, Piece]]:
    works: dict[int, Piece] = {}
    value_count = 0
    for number, piece in enumerate(pieces, 1):
        works[number] = piece
        value_count += len(piece.tokens if isinstance(piece, Tokens) else piece.notes)
        if value_count >= _MAX_VALUES_PER_CHUNK or number == len(pieces):
            yield works
            works, value_count = {}, 0


def _append_columns(works: pa.Table, rows: pa.Table) -> pa.Table:
    """Add the columns of `rows`. A title, composer or year replaces that of the piece."""
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        column = _cast_to_metadata_type(name, column)
        if name in CREDIT_COLUMNS:
            index = works.schema.get_field_index(name)
            works = works.set_column(index, name, column.cast(works[name].type))
        else:
            works = works.append_column(schemas.avoid_collision(name, works.column_names), column)
    return works


def _cast_to_metadata_type(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cast `column` to one of the types that a metadata CSV can have."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    data_type = next((target for test, target in _METADATA_TYPES if test(column.type)), pa.string())
    try:
        return column.cast(data_type)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        raise NotegramError(f"column {name!r} has the unsupported type {column.type}") from None


def _hash_tables(works: pa.Table, events: pa.Table) -> str:
    """Hash the content of a chunk. For tokens, the fingerprints in `works` cover the events."""
    table_hashes = []
    for table in (works, events) if works["kind"][0].as_py() == "score" else (works,):
        stream = pa.BufferOutputStream()
        pq.write_table(table, stream, compression="none")
        table_hashes.append(digests.hash_bytes(stream.getvalue().to_pybytes()))
    return digests.hash_bytes("".join(table_hashes).encode())
