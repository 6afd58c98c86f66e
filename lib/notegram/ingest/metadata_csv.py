"""Parses the CSV of `--metadata` into typed tables, in bounded memory."""

import posixpath
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from notegram.array_types import IntArray
from notegram.errors import ReadError
from notegram.ingest.external_sort import ExternalSorter
from notegram.ingest.metadata_types import KNOWN_COLUMNS, ColumnType, resolve_number_formats
from notegram.readers.spreadsheet import CsvReader

_KEY_NAMES = ("mxl", "path")  # PDMX.csv has both, and its `path` names a JSON file
_SECONDARY_PATH_NAME = "csv_path"
_PDMX_COMPOSER_NAME = "composer_name"


def parse_metadata(stream: TextIO, warnings: list[str]) -> Iterator[pa.Table]:
    """Yield the rows as tables with one schema, sorted by their first column, `path`.

    Each path occurs once. A row without a path becomes an all-null row at the end, so that it
    can be reported as unmatched.

    Args:
        stream: The decoded CSV file.
        warnings: Receives a message for each column that looks numeric but is text.

    Raises:
        ReadError: The file is malformed; the message names the line and the cause.
    """
    reader = CsvReader(stream, _KEY_NAMES)
    names = _get_column_names(reader.header)
    column_types, key_index = [ColumnType(name) for name in names], names.index("path")
    spill_names = [*map(str, range(len(names))), "line_number"]
    keyless_row_count = 0
    with TemporaryDirectory(prefix="notegram-") as directory:
        sorter = ExternalSorter(Path(directory), spill_names[key_index])
        for batch in reader:
            table = pa.table([*batch.columns, batch.line_numbers], spill_names)
            if null_count := table[key_index].null_count:
                keyless_row_count += null_count
                table = table.filter(table[key_index].is_valid())
            if not len(table):
                continue
            line_numbers = table["line_number"].to_numpy()
            for column_type, cells in zip(column_types, table.columns, strict=False):
                column_type.observe_cells(cells.chunk(0), line_numbers)
            paths = pa.array(map(normalize_path, table[key_index].to_pylist()), pa.string())
            sorter.add_table(table.set_column(key_index, spill_names[key_index], paths))
        if not column_types[key_index].value_count:
            raise ReadError("no row below the header has a path")

        resolve_number_formats(column_types, reader.delimiter)
        warnings += filter(None, (column_type.warning for column_type in column_types))
        indices = [key_index] + [
            index
            for index, column_type in enumerate(column_types)
            if index != key_index and (reader.header[index] or column_type.value_count)
        ]
        for cells in sorter.iterate_sorted():
            columns = [column_types[index].convert_cells(cells[index]) for index in indices]
            table = pa.table(columns, [names[index] for index in indices])
            if _PDMX_COMPOSER_NAME in names and "composer" not in names:
                composers = cells[names.index(_PDMX_COMPOSER_NAME)]
                table = table.append_column("composer", composers)
            yield _drop_repeated_rows(table, cells["line_number"].to_numpy())
    if keyless_row_count:
        yield table.take(pa.nulls(keyless_row_count, pa.int64()))


def normalize_path(path: str) -> str:
    """Return the relative `path` in the form of the join key: NFC, with forward slashes.

    >>> normalize_path(".\\\\songs\\\\one.mxl")
    'songs/one.mxl'
    """
    return posixpath.normpath(unicodedata.normalize("NFC", path).replace("\\", "/"))


def _get_column_names(header: list[str]) -> list[str]:
    """Name the key column `path`, lower-case the known columns, and number unnamed columns."""
    lower_names = [name.lower() for name in header]
    key_name = next(name for name in _KEY_NAMES if name in lower_names)
    renames = {name: name for name in KNOWN_COLUMNS}
    renames |= {"path": _SECONDARY_PATH_NAME, key_name: "path"}
    names = [renames.get(name.lower(), name) for name in header]
    name, count = Counter(name.lower() for name in names if name).most_common(1)[0]
    if count > 1:
        raise ReadError(f"the header has {count} columns named {name!r}; rename all but one")
    return [name or f"column_{number}" for number, name in enumerate(names, 1)]


def _drop_repeated_rows(table: pa.Table, line_numbers: IntArray) -> pa.Table:
    """Drop exact repeats; raise `ReadError` if rows with one path have different values."""
    paths = table["path"].combine_chunks()
    first_indices = pc.index_in(paths, paths).to_numpy()
    is_first = first_indices == np.arange(len(table))
    if is_first.all():
        return table
    repeats = np.flatnonzero(~is_first)
    for name, column in zip(table.column_names, table.columns, strict=True):
        originals = column.take(first_indices[repeats]).to_pylist()
        values = column.take(repeats).to_pylist()
        for index, original, value in zip(repeats, originals, values, strict=True):
            if value != original:
                raise ReadError(
                    f"line {line_numbers[index]}: {paths[index].as_py()!r} is also on line "
                    f"{line_numbers[first_indices[index]]}, with a different {name!r}; "
                    "keep one row per file"
                )
    return table.filter(is_first)
