"""The copy of the user's metadata that a corpus keeps, and joining it to chunks."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from notegram import digests
from notegram.corpus import schemas
from notegram.corpus.chunk import Chunk
from notegram.corpus.manifest import Corpus, format_metadata_name
from notegram.ingest import metadata_join
from notegram.ingest.metadata_types import CREDIT_COLUMNS
from notegram.ingest.staging import ChunkLocation
from notegram.storage import filesystem, parquet

_FILE_NAME_PATTERN = re.compile(r"metadata-([0-9a-f]{16})\.parquet")


def hash_csv(csv_uri: str, encoding: str | None) -> str:
    """Return the metadata digest of the CSV file `csv_uri`, decoded with `encoding`."""
    content_hash = filesystem.hash_file(csv_uri)
    return digests.hash_values(metadata_join.METADATA_VERSION, content_hash, encoding)


def get_stored_digest(corpus: Corpus) -> str:
    """Return the digest of the metadata in `corpus`, even without a manifest; empty if none."""
    if corpus.chunks:
        return corpus.chunks[0].metadata_digest
    files = filesystem.list_directory(corpus.uri)
    matches = (_FILE_NAME_PATTERN.fullmatch(file.name) for file in files)
    return next((match[1] for match in matches if match), "")


def find_or_stage(
    corpus: Corpus,
    metadata_digest: str,
    staging_directory: str,
    stage_csv: Callable[[str], None] | None,
) -> str:
    """Return the URI of an intact metadata file, which is staged unless `corpus` has it.

    Args:
        corpus: The corpus that is being updated.
        metadata_digest: Identifies the metadata.
        staging_directory: Where to write the file.
        stage_csv: Converts the user's CSV to the given URI; None to keep the stored metadata.
    """
    name = format_metadata_name(metadata_digest)
    published_uri, staged_uri = f"{corpus.uri}/{name}", f"{staging_directory}/{name}"
    with suppress(FileNotFoundError, parquet.CorruptFileError):
        parquet.read_schema(published_uri)
        return published_uri
    (stage_csv or partial(_recover_metadata, corpus))(staged_uri)
    return staged_uri


def _recover_metadata(corpus: Corpus, metadata_uri: str) -> None:
    """Rebuild the metadata file from the `works` of `corpus`, as format 1 stores no copy."""
    works = pa.concat_tables(corpus.read_table("works", i) for i in range(len(corpus.chunks)))
    works = works.filter(pc.field("has_metadata"))
    files = works.take(pc.index_in(works["source"].unique(), works["source"]))
    counts = files["path"].value_counts()
    ambiguous_paths = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    keys = pc.if_else(pc.is_in(files["path"], ambiguous_paths), files["source"], files["path"])
    columns = {"path": keys}
    for name in works.column_names[len(schemas.WORKS) : -1]:
        credit_name = name.removeprefix("file_")
        if credit_name in CREDIT_COLUMNS and credit_name != name:
            # A value that overrides the file's in any of its works came from the metadata.
            is_unchanged = pc.equal(works[credit_name], works[name]).fill_null(False)
            overridden = works.filter(pc.invert(is_unchanged))
            indices = pc.index_in(files["source"], overridden["source"])
            columns[credit_name] = overridden[credit_name].take(indices)
        else:
            columns[name] = files[name]
    parquet.write_table(metadata_uri, pa.table(columns).sort_by("path"), row_group_size=2048)


def join_chunk(
    location: ChunkLocation, metadata_digest: str, metadata_uri: str, staging_directory: str
) -> Chunk:
    """Stage the `works` of a chunk with other metadata, and return the updated chunk.

    Args:
        location: The chunk, with or without metadata.
        metadata_digest: Identifies the metadata; empty to remove it.
        metadata_uri: The file that `metadata_join.stage_metadata` wrote.
        staging_directory: Where to write the table.
    """
    works = metadata_join.strip_metadata(parquet.read_table(location.get_table_uri("works")))
    if metadata_digest:
        sources = parquet.read_table(location.get_table_uri("sources"))
        works = metadata_join.join_metadata(works, sources, metadata_uri)
    chunk = replace(location.chunk, metadata_digest=metadata_digest)
    size = parquet.write_table(f"{staging_directory}/{chunk.get_table_path('works')}", works)
    return replace(chunk, table_sizes=chunk.table_sizes | {"works": size})
