"""Stores the metadata CSV as Parquet, and joins it to the works of each chunk."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from operator import itemgetter

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from notegram.corpus import schemas
from notegram.errors import ReadError
from notegram.execution.executor import Batches, Dataset, Executor
from notegram.ingest.metadata_csv import parse_metadata
from notegram.ingest.metadata_types import CREDIT_COLUMNS, KNOWN_COLUMNS
from notegram.music.overrides import override_keys
from notegram.readers.decoding import DetectedEncoding, detect_encoding
from notegram.readers.spreadsheet import open_csv_text
from notegram.storage import filesystem, parquet

METADATA_VERSION = 3
"""Increment it when the same CSV would give other columns or join to other works."""
ROW_WITHOUT_FILE = "row without a file"
FILE_WITHOUT_ROW = "file without a row"

_KEY_COLUMNS = ("tonic", "mode", "key_source")
_FILE_COLUMN_NAMES = {name: f"file_{name}" for name in (*CREDIT_COLUMNS, *_KEY_COLUMNS)}
"""Where the file's own value is kept if the metadata overrides a column."""
_RESERVED_NAMES = {*schemas.WORKS.names, *_FILE_COLUMN_NAMES.values(), "has_metadata", "chunk"}
_RESERVED_NAMES -= {"path", *KNOWN_COLUMNS}
_DETECTION_BLOCK_BYTES = 2**22
_ROW_GROUP_SIZE = 2048
_NOTES_PER_CHUNK_MATCH = 10_000
"""The cost of matching one chunk's files, in the executor's unit."""

# One record per metadata row (`source` is null) and one per file. `key` is the `path` of the row
# or, for a file without a row, of the file.
_MATCH_SCHEMA = pa.schema({"key": pa.string(), "source": pa.string(), "has_works": pa.bool_()})
_UNMATCHED_SCHEMA = pa.schema({"problem": pa.string(), "path": pa.string()})
_NULL_KEY = ""  # shuffle keys cannot be null


def stage_metadata(csv_uri: str, metadata_uri: str, encoding: str | None = None) -> str | None:
    """Convert the CSV to Parquet, sorted by `path` so that a chunk reads few row groups.

    Args:
        csv_uri: The user's CSV file.
        metadata_uri: The Parquet file to write.
        encoding: The value of `--encoding`, which applies unless the CSV is Unicode.

    Returns:
        Warnings about the encoding and the column types, one per line, or None.
    """
    file_name = filesystem.get_name(csv_uri)
    try:
        with filesystem.open_input(csv_uri) as file:
            detected = _detect_file_encoding(file)
            if encoding and not detected.name.startswith("utf"):
                detected = DetectedEncoding(encoding)
            warnings = [detected.warning] if detected.warning else []
            with open_csv_text(file, detected.name) as stream:
                _write_row_groups(parse_metadata(stream, warnings), metadata_uri)
    except ReadError as error:
        raise ReadError(f"{file_name}: {error}") from None
    return "\n".join(f"{file_name}: {warning}" for warning in warnings) or None


def strip_metadata(works: pa.Table) -> pa.Table:
    """Return `works` as it was before `join_metadata`."""
    renames = {
        name: kept for name, kept in _FILE_COLUMN_NAMES.items() if kept in works.schema.names
    }
    names = schemas.WORKS.names
    return works.select([renames.get(name, name) for name in names]).rename_columns(names)


def join_metadata(works: pa.Table, sources: pa.Table, metadata_uri: str) -> pa.Table:
    """Append the metadata columns and `has_metadata` to `works`.

    A title, composer, year or key in the metadata overrides the file's, which moves to `file_*`.

    Args:
        works: The works of one chunk, without metadata.
        sources: The `sources` table of that chunk.
        metadata_uri: The file that `stage_metadata` wrote.
    """
    rows = _read_candidate_rows(sources, metadata_uri)
    keys = pa.array(_match_keys(sources, rows), pa.string())
    work_keys = keys.take(pc.index_in(works["source"], sources["source"]))
    rows = rows.take(pc.index_in(work_keys, rows["path"], skip_nulls=True))
    tonics, modes = (
        rows[name] if name in rows.column_names else None for name in ("tonic", "mode")
    )
    if tonics is not None or modes is not None:
        for name in _KEY_COLUMNS:
            works = works.append_column(_FILE_COLUMN_NAMES[name], works[name])
        works = override_keys(works, tonics, modes)
    for name in rows.column_names[1:]:
        if name in CREDIT_COLUMNS:
            works = works.append_column(_FILE_COLUMN_NAMES[name], works[name])
            merged = pc.coalesce(rows[name], works[name])
            works = works.set_column(works.column_names.index(name), name, merged)
        elif name not in _KEY_COLUMNS:
            works = works.append_column(name, rows[name])
    return works.append_column("has_metadata", pc.is_valid(rows["path"]))


def find_unmatched(executor: Executor, metadata_uri: str, source_uris: Sequence[str]) -> Dataset:
    """Return `problem` and `path` for each row without a file and each file without a row.

    Evaluating the result raises `ReadError` if one row matches two files that have works.

    Args:
        executor: Runs the join.
        metadata_uri: The file that `stage_metadata` wrote.
        source_uris: The `sources` file of every chunk.
    """
    rows = executor.distribute_items([metadata_uri], [0], _iterate_row_records, _MATCH_SCHEMA)
    note_counts = [_NOTES_PER_CHUNK_MATCH] * len(source_uris)
    match_chunk = partial(_get_file_records, metadata_uri=metadata_uri)
    files = executor.map_items(source_uris, note_counts, match_chunk, _MATCH_SCHEMA)
    records = rows.append_dataset(files).shuffle_by_keys(["key"], sum(note_counts))
    return records.map_partitions(_iterate_unmatched, _UNMATCHED_SCHEMA)


def _detect_file_encoding(file: pa.NativeFile) -> DetectedEncoding:
    """Detect from the first block that is not plain ASCII, since `file` may not fit in memory."""
    block = b""
    for offset in range(0, file.size(), _DETECTION_BLOCK_BYTES):
        block = file.read_at(_DETECTION_BLOCK_BYTES, offset)
        if b"\0" in block:
            break
        if not block.isascii():
            if offset + len(block) < file.size():  # complete the last multi-byte character
                block += re.split(rb"[\r\n]", file.read_at(2**16, offset + len(block)))[0]
            break
    return detect_encoding(block)


def _write_row_groups(tables: Iterator[pa.Table], metadata_uri: str) -> None:
    first_table = next(tables)
    names = _avoid_reserved_names(first_table.column_names)
    schema = first_table.rename_columns(names).schema
    with (
        filesystem.create_file(metadata_uri) as stream,
        pq.ParquetWriter(
            stream,
            schema,
            compression="zstd",
            store_schema=False,
            use_dictionary=False,
            write_statistics=["path"],
        ) as writer,
    ):
        for table in chain([first_table], tables):
            writer.write_table(table.rename_columns(names), _ROW_GROUP_SIZE)


def _avoid_reserved_names(names: list[str]) -> list[str]:
    """Prefix each name with `user_` until it is unique. Spark ignores the case of names."""
    unique_names: list[str] = []
    for name in names:
        while name.lower() in _RESERVED_NAMES or name.lower() in map(str.lower, unique_names):
            name = f"user_{name}"
        unique_names.append(name)
    return unique_names


def _read_candidate_rows(sources: pa.Table, metadata_uri: str) -> pa.Table:
    """Read the row groups that may contain a `source` or a `path` of `sources`."""
    ranges = {tuple(pc.min_max(sources[name]).as_py().values()) for name in ("source", "path")}
    return pa.concat_tables(parquet.read_range(metadata_uri, "path", *bounds) for bounds in ranges)


def _match_keys(sources: pa.Table, rows: pa.Table) -> list[str | None]:
    """Return, for each file of `sources`, the `path` of its row among `rows`, or None."""
    names = pa.chunked_array([*sources["source"].chunks, *sources["path"].chunks], pa.string())
    row_keys = set(names.filter(pc.is_in(names, rows["path"])).to_pylist())
    files = sources.select(["source", "path", "status", "format"]).to_pylist()
    keys = [
        next((name for name in (file["source"], file["path"]) if name in row_keys), None)
        for file in files
    ]
    stems = [posixpath.splitext(file["source"])[0] for file in files]
    # A row may name the skipped copy of a piece that was read from another format.
    alternate_keys = {
        stem: key
        for stem, key, file in zip(stems, keys, files, strict=True)
        if key and file["status"] == "skipped" and file["format"]
    }
    return [key or alternate_keys.get(stem) for stem, key in zip(stems, keys, strict=True)]


def _iterate_row_records(metadata_uris: list[str]) -> Iterator[pa.Table]:
    for uri in metadata_uris:
        for batch in parquet.iterate_batches(uri, ["path"]):
            nulls = [pa.nulls(len(batch), field.type) for field in _MATCH_SCHEMA][1:]
            yield pa.table([batch["path"].fill_null(_NULL_KEY), *nulls], _MATCH_SCHEMA.names)


def _get_file_records(source_uri: str, metadata_uri: str) -> pa.Table:
    sources = parquet.read_table(source_uri)
    keys = pa.array(_match_keys(sources, _read_candidate_rows(sources, metadata_uri)), pa.string())
    has_works = pc.greater(sources["works"], 0)
    columns = [pc.coalesce(keys, sources["path"]), sources["source"], has_works]
    return pa.table(columns, _MATCH_SCHEMA.names).filter(pc.or_(keys.is_valid(), has_works))


def _iterate_unmatched(batches: Batches) -> Iterator[pa.Table]:
    """Compare rows and files per key. `batches` has `_MATCH_SCHEMA` and is sorted by `key`."""
    problems: list[dict[str, str | None]] = []
    records = chain.from_iterable(batch.to_pylist() for batch in batches)
    for key, group in groupby(records, itemgetter("key")):
        row_count, files = 0, []
        for record in group:
            if record["source"] is None:
                row_count += 1
            else:
                files.append(record)
        if not files:
            problems += [{"problem": ROW_WITHOUT_FILE, "path": key or None}] * row_count
        elif not row_count:
            problems.append({"problem": FILE_WITHOUT_ROW, "path": key})
        elif len(sources := sorted(file["source"] for file in files if file["has_works"])) > 1:
            raise ReadError(
                f"the metadata path {key!r} is ambiguous: it matches {len(sources)} files, such as "
                f"{sources[0]!r} and {sources[1]!r}; use these longer names in the path column"
            )
        if len(problems) >= _ROW_GROUP_SIZE:
            yield pa.Table.from_pylist(problems, _UNMATCHED_SCHEMA)
            problems = []
    yield pa.Table.from_pylist(problems, _UNMATCHED_SCHEMA)
