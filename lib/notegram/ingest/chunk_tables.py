"""Converting parsed files to the tables of one chunk."""

from typing import Any, NamedTuple

import pyarrow as pa

from notegram import digests
from notegram.corpus import schemas
from notegram.corpus.near_duplicates import tabulate_signatures
from notegram.ingest.entries import Entry
from notegram.ingest.part_table import tabulate_parts
from notegram.ingest.tabulation import tabulate_pieces
from notegram.music.score import Piece
from notegram.storage import filesystem


class ParsedFile(NamedTuple):
    entry: Entry
    """With its final status."""
    digest: str | None
    works: dict[int, Piece]
    """The valid works, by their number within the file."""


def tabulate_files(files: list[ParsedFile]) -> dict[str, pa.Table]:
    """Return the tables of the chunk that consists of `files`, by table name."""
    rows = [_create_work_row(file.entry, number) for file in files for number in file.works]
    pieces = [piece for file in files for piece in file.works.values()]
    work_ids = [digests.hash_to_integer(row["source"], row["work"]) for row in rows]
    works, events = tabulate_pieces(pieces, work_ids)
    columns = {name: works[name] for name in works.column_names}
    for name in rows[0] if rows else schemas.WORKS.names:
        columns[name] = pa.array([row[name] for row in rows], schemas.WORKS.field(name).type)
    return {
        "sources": pa.Table.from_pylist([*map(_create_source_row, files)], schemas.SOURCES),
        "works": pa.table(columns, schema=schemas.WORKS),
        "events": events,
        "parts": tabulate_parts(pieces, work_ids, events),
        "signatures": tabulate_signatures(works, events),
    }


def _create_source_row(file: ParsedFile) -> dict[str, Any]:
    entry = file.entry
    return {
        "source": entry.source,
        "path": entry.path,
        "format": entry.format,
        "bytes": entry.size,
        "digest": file.digest,
        "status": entry.status,
        # A message may quote a lone surrogate from the file.
        "message": entry.message and entry.message.encode(errors="replace"),
        "works": len(file.works),
        "encoding": next((piece.encoding for piece in file.works.values()), None),
    }


def _create_work_row(entry: Entry, work_number: int) -> dict[str, Any]:
    return {
        "source": entry.source,
        "path": entry.path,
        "folder": filesystem.get_parent(entry.source),
        "work": work_number,
        "format": entry.format,
        "status": entry.status,
    }
