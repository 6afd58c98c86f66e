"""Stages the results of one analysis, and publishes them to a directory that others may share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from notegram import __version__
from notegram.errors import NotegramError
from notegram.execution.executor import Batches, Dataset
from notegram.report.result_reader import get_table_path
from notegram.storage import filesystem, parquet
from notegram.storage.transaction import OutputDirectory

RESULT_FORMAT_VERSION = 2
RUN_FILE = "run.json"
REPORT_FILE = "report.html"
REPORT_PRODUCER = "report"
"""The producer of `report.html` and `figures/` in the output directory's ledger."""

_PART_NAMES = pa.schema({"name": pa.string()})


class ResultWriter:
    """Collects the files of one run in a staging directory.

    Args:
        output: The locked output directory.
        analysis_name: The producer of the files.
        staging_key: A run with the same key finds the files that a failed run had staged.
    """

    def __init__(self, output: OutputDirectory, analysis_name: str, staging_key: str) -> None:
        self._output, self._analysis_name, self._staging_key = output, analysis_name, staging_key
        self._paths: list[str] = []
        self._table_names: list[str] = []

    @property
    def output_directory(self) -> str:
        return self._output.uri

    def get_staging_uri(self, path: str) -> str:
        """Return where `path` is staged. Only the paths that are added are published."""
        return (
            f"{self._output.get_staging_directory(self._analysis_name, self._staging_key)}/{path}"
        )

    def add_file(self, path: str) -> str:
        """Add a file to the results, and return the URI to write it to."""
        self._paths.append(path)
        return self.get_staging_uri(path)

    def add_parts(self, directory_name: str, part_names: Iterable[str]) -> None:
        """Add the files that tasks wrote to `get_staging_uri(directory_name)`."""
        self._paths += [f"{directory_name}/{name}" for name in part_names]

    def add_table(self, table_name: str, table: pa.Table) -> None:
        """Store `table` as Parquet, and export it as `<table_name>.csv`."""
        self.add_table_stream(table_name, table.schema, [table])

    def add_table_stream(
        self, table_name: str, schema: pa.Schema, tables: Iterable[pa.Table]
    ) -> None:
        """Like `add_table`, for the `schema` columns of `tables`, which are read one at a time."""
        uri = self.add_file(get_table_path(table_name))
        parquet.write_tables(uri, schema, (t.select(schema.names).cast(schema) for t in tables))
        batches = map(pa.table, parquet.iterate_batches(uri))
        parquet.write_csv(self.add_file(f"{table_name}.csv"), schema.names, batches)
        self._table_names.append(table_name)

    def publish_results(self, record: dict[str, Any], keep_report: bool) -> dict[str, Any]:
        """Move the results into the output directory, and return the completed `record`.

        Args:
            record: The analysis's entries for `run.json`.
            keep_report: Whether to keep the outdated report, because the caller will replace it.
        """
        record = {"version": __version__, "analysis": self._analysis_name} | record
        record |= {"format_version": RESULT_FORMAT_VERSION, "tables": self._table_names}
        publish_record(self._output, self._staging_key, self._paths, record, keep_report)
        return record


def publish_record(
    output: OutputDirectory,
    staging_key: str,
    paths: Sequence[str],
    record: dict[str, Any],
    keep_report: bool,
) -> None:
    """Publish the staged `paths`, and add `record` to `run.json` as its leading entry."""
    name = record["analysis"]
    records = read_run_file(output.uri).get("analyses", {}) | {name: record}
    staging_directory = output.get_staging_directory(name, staging_key)
    filesystem.write_json(f"{staging_directory}/{RUN_FILE}", record | {"analyses": records})
    invalidated = [get_migration_producer(name), *([] if keep_report else [REPORT_PRODUCER])]
    output.publish_files(name, staging_key, [*paths, RUN_FILE], invalidates=invalidated)


def get_migration_producer(analysis_name: str) -> str:
    """Return the producer of the files that a migration added to an analysis's results."""
    return f"{analysis_name}-migration"


def read_run_file(directory: str) -> dict[str, Any]:
    """Return the content of `run.json` in `directory`, or an empty dictionary if there is none."""
    if not filesystem.get_file_info(uri := f"{directory}/{RUN_FILE}"):
        return {}
    try:
        return dict(filesystem.read_json(uri))
    except ValueError, TypeError:
        raise NotegramError(f"{uri} is not a JSON object written by notegram") from None


def write_parts(
    dataset: Dataset,
    directory: str,
    iterate_parts: Callable[[Batches], Iterable[tuple[str, pa.Table]]],
) -> list[str]:
    """Write Parquet files from the tasks of `dataset`, and return their sorted names.

    Args:
        dataset: The rows to write.
        directory: Where the files are written.
        iterate_parts: Yields the name and content of each file, given one partition.
    """

    def write_partition(batches: Batches) -> Iterator[pa.Table]:
        for name, table in iterate_parts(batches):
            parquet.write_table(f"{directory}/{name}", table)
            yield pa.table({"name": [name]})

    names = dataset.map_partitions(write_partition, _PART_NAMES).collect_table()["name"]
    return sorted(names.to_pylist())
