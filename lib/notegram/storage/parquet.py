"""Reading and writing Arrow tables as Parquet, and exporting them as CSV."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from notegram.errors import NotegramError
from notegram.storage import filesystem, retry

# A spreadsheet would evaluate a cell with this prefix as a formula.
_FORMULA_PATTERN = r"^(\s*[=+\-@]|[\t\r])"
# Without the Arrow schema, dictionary columns are read back as plain strings.
_WRITE_OPTIONS = {"compression": "zstd", "store_schema": False, "write_page_checksum": True}
_MIN_ROW_GROUP_BYTES = 16 * 2**20


class CorruptFileError(NotegramError):
    """The bytes of a file are not valid Parquet."""


def format_part_name(index: int) -> str:
    """Return the file name of the part `index` of a table that is stored as a directory."""
    return f"part-{index:05}.parquet"


def write_table(uri: str, table: pa.Table, **options: Any) -> int:
    """Write a Parquet file atomically, and return its size in bytes.

    Args:
        uri: The file to write.
        table: The rows.
        **options: Passed to `pyarrow.parquet.write_table`.
    """
    stream = pa.BufferOutputStream()
    pq.write_table(table, stream, **(_WRITE_OPTIONS | options))
    filesystem.write_bytes(uri, buffer := stream.getvalue())
    return buffer.size


def write_tables(uri: str, schema: pa.Schema, tables: Iterable[pa.Table | pa.RecordBatch]) -> None:
    """Stream `tables` into one Parquet file, atomically and with bounded memory.

    Args:
        uri: The file to write.
        schema: The schema of the file. Each table's columns are selected by name and cast to it.
        tables: The rows, in order. Small tables are merged into larger row groups.
    """
    with (
        filesystem.create_file(uri) as stream,
        pq.ParquetWriter(stream, schema, **_WRITE_OPTIONS) as writer,
    ):
        buffer: list[pa.Table] = []
        buffered_bytes = 0
        for table in filter(len, tables):
            buffer.append(pa.table(table).select(schema.names).cast(schema))
            buffered_bytes += buffer[-1].nbytes
            if buffered_bytes >= _MIN_ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(buffer))
                buffer, buffered_bytes = [], 0
        if buffer:
            writer.write_table(pa.concat_tables(buffer))


@contextmanager
def _open_parquet(uri: str, **options: Any) -> Iterator[pq.ParquetFile]:
    with filesystem.open_input(uri) as file:
        try:
            yield pq.ParquetFile(file, page_checksum_verification=True, **options)
        except (pa.ArrowInvalid, OSError) as error:
            # Arrow raises OSError for undecodable pages and for storage failures alike.
            if isinstance(error, OSError) and not is_corrupt(uri):
                raise
            raise CorruptFileError(f"{uri} is truncated or corrupt") from error


def is_corrupt(uri: str) -> bool:
    """Return whether any part of the Parquet file `uri` cannot be decoded."""
    # In memory, an error cannot be a storage failure.
    buffer = pa.BufferReader(filesystem.read_bytes(uri))
    try:
        for _ in pq.ParquetFile(buffer, page_checksum_verification=True).iter_batches():
            pass
    except pa.ArrowInvalid, OSError:
        return True
    return False


def read_table(uri: str, columns: list[str] | None = None, **options: Any) -> pa.Table:
    """Read a Parquet file.

    Args:
        uri: The file to read.
        columns: The columns to read; all by default.
        **options: Passed to `pyarrow.parquet.ParquetFile`.

    Raises:
        CorruptFileError: The file cannot be decoded.
    """

    def read_file() -> pa.Table:
        with _open_parquet(uri, **options) as file:
            return file.read(columns, use_threads=False)  # Spark already runs one task per core.

    return retry.call_with_retries(read_file)


def iterate_batches(uri: str, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
    """Yield the `columns` (all by default) of the Parquet file `uri`, with bounded memory."""
    with _open_parquet(uri, pre_buffer=False) as file:
        yield from file.iter_batches(columns=columns, use_threads=False)


def read_schema(uri: str) -> pa.Schema:
    """Return the schema of the Parquet file `uri`."""
    with _open_parquet(uri) as file:
        return file.schema_arrow


def read_range[Value: (str, int)](
    uri: str, column: str, min_value: Value, max_value: Value
) -> pa.Table:
    """Read the row groups of `uri` in which `column` may lie in `[min_value, max_value]`."""
    with _open_parquet(uri) as file:
        column_index = file.schema_arrow.get_field_index(column)

        def may_overlap(row_group_index: int) -> bool:
            bounds = file.metadata.row_group(row_group_index).column(column_index).statistics
            if not (bounds and bounds.has_min_max):
                return True
            return bounds.max >= min_value and bounds.min <= max_value

        row_group_indices = list(filter(may_overlap, range(file.num_row_groups)))
        return file.read_row_groups(row_group_indices, use_threads=False)


def read_parts(directory: str, columns: list[str] | None = None) -> Iterator[pa.Table]:
    """Yield the `columns` of each Parquet file in `directory`, in order of file name."""
    for child in filesystem.list_directory(directory):
        if child.name.endswith(".parquet"):
            yield read_table(child.uri, columns)


def write_csv(
    uri: str, column_names: list[str], tables: Iterable[pa.Table | pa.RecordBatch]
) -> None:
    """Write the `column_names` of `tables` as one CSV file, with formulas escaped."""
    with filesystem.create_file(uri) as stream:
        stream.write(format_csv_header(column_names))
        for table in tables:
            stream.write(format_csv_rows(table.select(column_names)))


def format_csv_header(column_names: list[str]) -> bytes:
    """Return the header line for `column_names`, which must need no quoting."""
    return ",".join(column_names).encode() + b"\n"


def format_csv_rows(table: pa.Table | pa.RecordBatch) -> bytes:
    """Return the rows of `table` as CSV, in which a spreadsheet treats every string as text."""
    stream, options = pa.BufferOutputStream(), pyarrow.csv.WriteOptions(include_header=False)
    # For an empty batch, Arrow's writer emits the stale contents of its buffer.
    for batch in filter(len, pa.table(table).to_batches()):
        escaped = pa.record_batch([*map(_escape_formulas, batch.columns)], batch.column_names)
        pyarrow.csv.write_csv(escaped, stream, options)
    return stream.getvalue().to_pybytes()


def _escape_formulas(column: pa.Array) -> pa.Array:
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    return pc.replace_substring_regex(column, _FORMULA_PATTERN, r"'\1", max_replacements=1)
