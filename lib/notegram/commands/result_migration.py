"""Upgrades results that an earlier release stored. Format 1 kept its tables only as CSV."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from notegram import __version__
from notegram.commands.results import RESULT_FORMAT_VERSION, get_migration_producer
from notegram.errors import NotegramError
from notegram.report.result_reader import get_table_path
from notegram.storage import filesystem, parquet
from notegram.storage.transaction import OutputDirectory

_FORMAT_1_TABLES = {
    "entropy": ["entropy", "intervals", "correlations", "ttests", "transitions", "differences"],
    "zipf": ["fits", "pooled", "shares", "commonest"],
    "surprisal": ["surprisal"],
}
_USER_TEXT_COLUMNS = ["group", "group_a", "group_b", "source", "title", "token"]
_STRING_COLUMNS = [
    *_USER_TEXT_COLUMNS,
    *("kind", "unit", "model", "interval", "context", "verdict", "better_fit", "power_law"),
]
_INTEGER_COLUMNS = [
    *("order", "tokens", "types", "contexts", "work", "works", "df", "target", "count", "length"),
    *("interval_a", "interval_b", "tokens_a", "tokens_b", "works_a", "works_b", "tail_types"),
    *("tested", "passed", "failed", "undetermined", "fitted", "zipf_mandelbrot_better", "fold"),
]
_COLUMN_TYPES = dict.fromkeys(_STRING_COLUMNS, pa.string())
_COLUMN_TYPES |= dict.fromkeys(_INTEGER_COLUMNS, pa.int64())
_FORMULA_ESCAPE = r"^'(\s*[=+\-@]|[\t\r])"
_MAX_HEADER_BYTES = 4096


def migrate_result(output: OutputDirectory, record: dict[str, Any]) -> dict[str, Any]:
    """Add the files that the results of `record` lack, and return it in the current format.

    No existing file is changed, so the earlier release can still read the directory.
    """
    version, name = record.get("format_version", 1), record["analysis"]
    if version > RESULT_FORMAT_VERSION:
        raise NotegramError(
            f"the {name} results in {output.uri} have format version {version}, and notegram "
            f"{__version__} reads up to version {RESULT_FORMAT_VERSION}; upgrade notegram"
        )
    if version == RESULT_FORMAT_VERSION:
        return record

    def has_file(path: str) -> bool:
        return filesystem.get_file_info(f"{output.uri}/{path}") is not None

    table_names = [table for table in _FORMAT_1_TABLES[name] if has_file(f"{table}.csv")]
    paths = list(map(get_table_path, table_names))
    if not all(map(has_file, paths)):
        producer = get_migration_producer(name)
        for table_name, path in zip(table_names, paths, strict=True):
            csv_uri = f"{output.uri}/{table_name}.csv"
            try:
                _convert_csv(csv_uri, f"{output.get_staging_directory(producer)}/{path}")
            except pa.ArrowInvalid:
                raise NotegramError(
                    f"{csv_uri} was changed after notegram wrote it; run `notegram {name}` again"
                ) from None
        output.publish_files(producer, "", paths)
    return record | {"format_version": RESULT_FORMAT_VERSION, "tables": table_names}


def _convert_csv(csv_uri: str, parquet_uri: str) -> None:
    with filesystem.open_input(csv_uri) as file:
        # Type inference would see only the first block, which may hold only nulls or integers.
        header = file.read(_MAX_HEADER_BYTES).partition(b"\n")[0].decode(errors="replace")
        file.seek(0)
        column_types = {name: _COLUMN_TYPES.get(name, pa.float64()) for name in header.split(",")}
        reader = pyarrow.csv.open_csv(
            file,
            pyarrow.csv.ReadOptions(use_threads=False),
            pyarrow.csv.ParseOptions(newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=column_types,
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        parquet.write_tables(parquet_uri, reader.schema, map(_unescape_formulas, reader))


def _unescape_formulas(batch: pa.RecordBatch) -> pa.Table:
    """Remove the apostrophe that the CSV export put before text that resembles a formula."""
    table = pa.table(batch)
    for index, name in enumerate(table.column_names):
        if name in _USER_TEXT_COLUMNS:
            text = pc.replace_substring_regex(table[name], _FORMULA_ESCAPE, r"\1")
            table = table.set_column(index, name, text)
    return table
