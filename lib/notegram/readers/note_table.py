"""The `notes` format: a CSV, TSV, Parquet or in-memory table with one row per note."""

import io
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import pyarrow.parquet as pq

from notegram.errors import ReadError
from notegram.music.score import Score
from notegram.readers.decoding import detect_encoding
from notegram.readers.note_columns import Batch, EncodedColumn, NoteColumns, select_columns
from notegram.readers.note_scores import build_scores
from notegram.readers.spreadsheet import CsvReader, open_csv_text

_PARQUET_SIGNATURE = b"PAR1"
_BATCH_SIZE = 2**17
_MAX_ROW_COUNT = 50_000_000
"""Bounds the memory of a Parquet file, which its compressed size does not."""


def parse_note_table(data: bytes, encoding: str | None = None) -> list[Score]:
    """Return one score per distinct `work` of a CSV, TSV or Parquet file.

    Args:
        data: The file's content.
        encoding: A codec name, or None to detect the encoding.

    Raises:
        ReadError: A column is missing or a value is invalid; the message names the line or row.
    """
    if data.startswith(_PARQUET_SIGNATURE):
        return build_scores(_read_parquet(data))
    with open_csv_text(io.BytesIO(data), encoding or detect_encoding(data).name) as stream:
        reader = CsvReader(stream, ["onset"])
        try:
            indices = select_columns(reader.header)
        except ReadError as error:
            raise ReadError(f"line {reader.header_line_number}: {error}") from None
        batches = (
            ([batch.columns[index] for index in indices.values()], batch.line_numbers)
            for batch in reader
        )
        columns = NoteColumns(list(indices), batches, "line")
    columns.check_decimal_marks(reader.delimiter)
    return build_scores(columns)


def convert_note_table(table: pa.Table) -> list[Score]:
    """Return one score per distinct `work` of `table`, in order of first appearance.

    Args:
        table: One row per note, with the columns of the `notes` format as numbers or strings.

    Raises:
        ReadError: A column is missing or a value is invalid; rows are numbered from 1.
    """
    indices = select_columns(table.column_names)
    batches = table.select(list(indices.values())).to_batches(_BATCH_SIZE)
    return build_scores(NoteColumns(list(indices), _number_rows(batches), "row"))


def get_work_values(table: pa.Table, column_name: str) -> pa.ChunkedArray:
    """Return the value of a column for each score that `convert_note_table(table)` returns.

    Args:
        table: A valid note table.
        column_name: A column that is constant within each work.

    Raises:
        ReadError: The column does not exist, or varies within a work.
    """
    if column_name not in table.column_names:
        raise ReadError(
            f"no column is named {column_name!r}; the columns are {', '.join(table.column_names)}"
        )
    work_indices = np.zeros(len(table), np.int64)
    if (index := select_columns(table.column_names).get("work")) is not None:
        works = EncodedColumn("work", "row")
        works.add_cells(table[index].combine_chunks(), np.arange(1, len(table) + 1))
        work_indices = works.indices
    values = table[column_name]
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    first_rows = np.unique(work_indices, return_index=True)[1]
    codes = pc.index_in(values, values.unique()).to_numpy()
    if len(varying := np.flatnonzero(codes != codes[first_rows][work_indices])):
        row, first_row = varying[0], first_rows[work_indices[varying[0]]]
        raise ReadError(
            f"row {row + 1}: {column_name} is {values[row].as_py()!r}, but "
            f"{values[first_row].as_py()!r} in row {first_row + 1} of the same work; "
            "it must be constant within each work"
        )
    return values.take(first_rows)


def _read_parquet(data: bytes) -> NoteColumns:
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        if file.metadata.num_rows > _MAX_ROW_COUNT:
            raise ReadError(f"the table exceeds the limit of {_MAX_ROW_COUNT:,} rows; split it")
        header = file.schema_arrow.names
        indices = select_columns(header)
        names = [header[index] for index in indices.values()]
        batches = file.iter_batches(_BATCH_SIZE, columns=names, use_threads=False)
        return NoteColumns(list(indices), _number_rows(batches), "row")
    except (pa.ArrowException, OSError) as error:
        raise ReadError(f"the Parquet file is corrupt ({' '.join(str(error).split())})") from error


def _number_rows(batches: Iterable[pa.RecordBatch]) -> Iterator[Batch]:
    row_count = 0
    for batch in batches:
        yield batch.columns, row_count + np.arange(1, len(batch) + 1)
        row_count += len(batch)
