"""Splitting the input files into chunks whose boundaries survive changes to other files."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from notegram import digests
from notegram.corpus import schemas
from notegram.ingest.entries import Entry

READER_VERSION = 2
"""Increment it when the same file would give different rows, so that ingest reads it again."""

_MILLISECONDS_PER_FILE = 0.5
_BYTES_PER_MILLISECOND = {".mxl": 5e3, ".mscz": 1e4, ".xml": 1e5, ".musicxml": 1e5, ".mscx": 1e5}
_DEFAULT_BYTES_PER_MILLISECOND = 3e3
_MIN_CHUNK_MILLISECONDS, _MAX_CHUNK_MILLISECONDS = 200, 1500
_MEAN_MILLISECONDS_BETWEEN_BOUNDARIES = 400
_NOTES_PER_MILLISECOND = 200


class ChunkPlan(NamedTuple):
    """A chunk that the corpus must contain."""

    id: str
    cost: float
    """The estimated work of reading it, in notes."""


def get_parser_key(encoding: str | None) -> str:
    """Return a hash of everything besides the files that determines the rows of a chunk."""
    return digests.hash_values(READER_VERSION, schemas.FORMAT_VERSION, encoding)


def plan_chunks(
    entries: Iterable[Entry], parser_key: str
) -> Iterator[tuple[ChunkPlan, list[Entry]]]:
    """Yield the plan and the entries of each chunk.

    A hash of a file's name decides whether a chunk ends after it, so adding or removing a file
    changes its own chunk and rarely another.

    Args:
        entries: The input files, with those of the same stem adjacent. They stay in one chunk.
        parser_key: The result of `get_parser_key`.
    """
    chunk_entries: list[Entry] = []
    milliseconds = 0.0
    for stem, group in groupby(entries, key=lambda entry: entry.stem):
        same_stem_entries = list(group)
        chunk_entries += same_stem_entries
        added_milliseconds = sum(map(_estimate_milliseconds, same_stem_entries))
        milliseconds += added_milliseconds
        boundary_probability = added_milliseconds / _MEAN_MILLISECONDS_BETWEEN_BOUNDARIES
        is_boundary = zlib.crc32(stem.encode()) / 2**32 < boundary_probability
        if milliseconds >= (_MIN_CHUNK_MILLISECONDS if is_boundary else _MAX_CHUNK_MILLISECONDS):
            yield _create_plan(chunk_entries, milliseconds, parser_key), chunk_entries
            chunk_entries, milliseconds = [], 0.0
    if chunk_entries:
        yield _create_plan(chunk_entries, milliseconds, parser_key), chunk_entries


def _estimate_milliseconds(entry: Entry) -> float:
    if entry.status:
        return _MILLISECONDS_PER_FILE / 10
    speed = _BYTES_PER_MILLISECOND.get(entry.suffix, _DEFAULT_BYTES_PER_MILLISECOND)
    return _MILLISECONDS_PER_FILE + entry.size / speed


def _create_plan(entries: list[Entry], milliseconds: float, parser_key: str) -> ChunkPlan:
    identities = [entry._replace(uri="", byte_range=None) for entry in entries]
    chunk_id = digests.hash_values(parser_key, identities)
    return ChunkPlan(chunk_id, milliseconds * _NOTES_PER_MILLISECOND)
