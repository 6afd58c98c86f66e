"""A stored corpus: tables split into Parquet chunks, and a manifest that lists the chunks."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from notegram import __version__, digests
from notegram.corpus import migrations, schemas
from notegram.corpus.chunk import Chunk
from notegram.errors import NotegramError
from notegram.storage import filesystem, parquet
from notegram.storage.transaction import STATE_DIRECTORY

MANIFEST = "manifest.json"
UNMATCHED = "unmatched.csv"
PRODUCER = "corpus"
"""The name under which the output directory's ledger records the files of a corpus."""
FILE_STATUSES = ("ok", "warning", "skipped", "failed")


class CorpusSource(NamedTuple):
    """A file, directory or archive that was given to ingest."""

    uri: str
    name: str
    """The `source` of the file, or the prefix of the `source` of the files within it."""


@dataclass(frozen=True)
class Corpus:
    """The manifest of a corpus, with methods that read its tables in the current format."""

    uri: str
    chunks: list[Chunk] = field(default_factory=list)
    """In the order of the names of their input files."""
    duplicate_count: int = 0
    """The number of works with the same notes as an earlier work."""
    archive_chunk_ids: dict[str, list[str]] = field(default_factory=dict)
    """The chunks of each archive, by a hash of its name and version."""
    unmatched_counts: dict[str, int] | None = None
    """The number of metadata rows and of files that did not join; None without metadata."""
    sources: list[CorpusSource] = field(default_factory=list)
    """The sources that have works. Format 1 does not record them."""
    revision: str = ""
    """A hash that changes if the tables may have changed, but not if the sources are copied."""
    near_duplicate_count: int | None = 0
    """The number of works beyond the first of each duplicate group; None if not yet computed."""
    computed_duplicates: pa.Table | None = field(default=None, compare=False)
    """The `duplicates` table of a corpus of format 1, which does not store it."""
    format_version: int = schemas.FORMAT_VERSION
    metadata_warning: str | None = field(default=None, compare=False)
    """A warning from the ingest that returned this object and parsed the CSV. It is not stored."""

    @classmethod
    def open(cls, path: str) -> Self:
        """Read the manifest of the corpus at `path`, of the current or any earlier format."""
        corpus = cls._from_manifest(path)
        if corpus:
            return corpus
        if not filesystem.get_file_info(filesystem.resolve_uri(path)):
            raise NotegramError(f"no such corpus: {path}")
        raise NotegramError(
            f"{path} has no {MANIFEST}, so it is not a complete corpus: run `notegram ingest`"
        )

    @classmethod
    def open_or_empty(cls, path: str) -> Self:
        """Like `open`, but return a corpus without chunks if `path` has no manifest."""
        return cls._from_manifest(path) or cls(filesystem.resolve_uri(path))

    @classmethod
    def _from_manifest(cls, path: str) -> Self | None:
        uri = filesystem.resolve_uri(path)
        try:
            manifest = filesystem.read_json(f"{uri}/{MANIFEST}")
            if not 1 <= (version := manifest["format_version"]) <= schemas.FORMAT_VERSION:
                raise NotegramError(
                    f"{path} has format version {version}, and notegram {__version__} reads "
                    f"versions up to {schemas.FORMAT_VERSION}: upgrade notegram"
                )
            return cls(
                uri,
                chunks=[Chunk.from_json(record) for record in manifest["chunks"]],
                duplicate_count=manifest["duplicates"],
                archive_chunk_ids=manifest["archives"],
                unmatched_counts=manifest["metadata"],
                sources=[CorpusSource(*source) for source in manifest.get("sources", {}).items()],
                revision=manifest["revision" if version > 1 else "fingerprint"],
                near_duplicate_count=manifest.get("near_duplicates"),
                format_version=version,
            )
        except FileNotFoundError, NotADirectoryError:
            return None
        except (ValueError, KeyError, TypeError) as error:
            raise NotegramError(f"{path}/{MANIFEST} is not a valid corpus manifest") from error

    @property
    def event_count(self) -> int:
        return sum(chunk.event_count for chunk in self.chunks)

    def to_manifest(self) -> dict[str, Any]:
        """Return the content of `manifest.json`."""
        return {
            "format_version": self.format_version,
            "written_by": f"notegram {__version__}",
            **self.get_summary(),
            "revision": self.revision,
            "sources": dict(self.sources),
            "archives": self.archive_chunk_ids,
            "chunks": [chunk.to_json() for chunk in self.chunks],
        }

    def get_summary(self) -> dict[str, Any]:
        """Return the totals of the corpus, and a fingerprint of its input files."""
        file_counts = sum((Counter(chunk.file_counts) for chunk in self.chunks), Counter[str]())
        return {
            "fingerprint": f"{sum(chunk.content_hash for chunk in self.chunks) % 2**64:016x}",
            "files": {status: file_counts[status] for status in FILE_STATUSES},
            "works": sum(chunk.work_count for chunk in self.chunks),
            "notes": sum(chunk.note_count for chunk in self.chunks),
            "words": sum(chunk.word_count for chunk in self.chunks),
            "tokens": sum(chunk.token_count for chunk in self.chunks),
            "duplicates": self.duplicate_count,
            "near_duplicates": self.near_duplicate_count,
            "metadata": self.unmatched_counts,
        }

    def list_file_paths(self) -> list[str]:
        """Return the relative path of each file of the corpus, with the manifest last."""
        table_names = (
            schemas.TABLE_SCHEMAS if self.format_version > 1 else migrations.FORMAT_1_TABLES
        )
        paths = [chunk.get_table_path(name) for chunk in self.chunks for name in table_names]
        if self.chunks and (metadata_digest := self.chunks[0].metadata_digest):
            paths += [format_metadata_name(metadata_digest)] if self.format_version > 1 else []
            paths.append(UNMATCHED)
        if self.near_duplicate_count and self.format_version > 1:
            paths.append(self.get_duplicates_path())
        return [*paths, MANIFEST]

    def get_duplicates_path(self) -> str:
        """Return the relative path of the `duplicates` table, which exists unless it is empty."""
        return f"duplicates/{digests.hash_values([chunk.id for chunk in self.chunks])}.parquet"

    def read_table(
        self, table_name: str, chunk_index: int, columns: list[str] | None = None
    ) -> pa.Table:
        """Read one chunk of a table.

        Args:
            table_name: A key of `schemas.TABLE_SCHEMAS`.
            chunk_index: An index into `chunks`.
            columns: The columns to read; all by default.

        Raises:
            parquet.CorruptFileError: The file is missing or cannot be decoded.
        """

        def read_stored(name: str, stored_columns: list[str] | None) -> pa.Table:
            schema = schemas.TABLE_SCHEMAS[name]
            labels = [column.name for column in schema if column.type == schemas.LABEL]
            with self._locate_file(self.chunks[chunk_index].get_table_path(name)) as uri:
                return parquet.read_table(uri, stored_columns, read_dictionary=labels)

        read_current = migrations.upgrade_reader(read_stored, self.format_version)
        return read_current(table_name, columns).unify_dictionaries()

    def read_schema(self, table_name: str) -> pa.Schema:
        """Return the schema of `table_name`, including any metadata columns."""
        return self.read_table(table_name, 0).schema

    def read_events(self, chunk_index: int, columns: list[str], works: pa.Table) -> pa.Table:
        """Read the events of some works of one chunk, in stored order.

        Args:
            chunk_index: An index into `chunks`.
            columns: The columns to read in addition to `work_id`.
            works: Distinct works of that chunk, with `work_id` and `written_notes`.
        """
        events = self.read_table("events", chunk_index, list(dict.fromkeys(["work_id", *columns])))
        if len(events) == pc.sum(works["written_notes"]).as_py():
            return events
        return events.filter(pc.is_in(events["work_id"], works["work_id"]))

    def read_duplicates(self, chunk_index: int | None = None) -> pa.Table:
        """Read the `duplicates` table, or a part of it that includes the chunk `chunk_index`."""
        assert self.near_duplicate_count is not None, "call ensure_duplicate_groups first"
        if not self.near_duplicate_count:
            return schemas.DUPLICATES.empty_table()
        first, last = (0, len(self.chunks)) if chunk_index is None else (chunk_index, chunk_index)
        if (table := self.computed_duplicates) is not None:
            start, end = table["chunk"].to_numpy().searchsorted([first, last + 1])
            return table[start:end]
        with self._locate_file(self.get_duplicates_path()) as uri:
            return parquet.read_range(uri, "chunk", first, last)

    def read_duplicate_keys(self, chunk_index: int, works: pa.Table) -> pa.ChunkedArray:
        """Return the fingerprint of each work's group representative, or else its own.

        Args:
            chunk_index: An index into `chunks`.
            works: Works of that chunk, with `work_id` and `fingerprint`.
        """
        duplicates = self.read_duplicates(chunk_index)
        indices = pc.index_in(works["work_id"], duplicates["work_id"])
        return pc.coalesce(duplicates["duplicate_key"].take(indices), works["fingerprint"])

    @contextmanager
    def _locate_file(self, path: str) -> Iterator[str]:
        """Yield the URI of `path`, and add advice to the error if it is missing or corrupt."""
        uri, advice = f"{self.uri}/{path}", "run `notegram ingest` to repair the corpus"
        try:
            yield uri
        except FileNotFoundError:
            raise parquet.CorruptFileError(f"{uri} is missing: {advice}") from None
        except parquet.CorruptFileError as error:
            raise parquet.CorruptFileError(f"{error}: delete it and {advice}") from None


def format_metadata_name(metadata_digest: str) -> str:
    """Return the name of the file in which a corpus keeps a copy of its metadata."""
    return f"metadata-{metadata_digest}.parquet"


def is_corpus_directory(uri: str) -> bool:
    """Return whether `uri` is a corpus, complete or not, rather than a directory of scores."""
    if filesystem.get_file_info(f"{uri}/{STATE_DIRECTORY}/staging/{PRODUCER}"):
        return True
    if all(filesystem.get_file_info(f"{uri}/{name}") for name in migrations.FORMAT_1_TABLES):
        return True
    manifest = filesystem.get_file_info(f"{uri}/{MANIFEST}")
    return bool(manifest and b'"written_by": "notegram' in filesystem.read_bytes(manifest.uri))
