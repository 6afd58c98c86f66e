"""Streaming access to the stored results of one analysis."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from notegram.errors import NotegramError
from notegram.storage import filesystem, parquet

type Row = dict[str, Any]


def get_table_path(table_name: str) -> str:
    """Return the path, within an output directory, of the table exported as `<table_name>.csv`."""
    return f"tables/{table_name}.parquet"


@dataclass(frozen=True)
class StoredResult:
    """One analysis's files in `directory`."""

    directory: str
    record: dict[str, Any]
    """Its entry in `run.json`."""
    show: list[str] = field(default_factory=list)
    """Substrings of the names of the works and groups that the user asked to see."""

    @property
    def name(self) -> str:
        return self.record["analysis"]

    @property
    def settings(self) -> dict[str, Any]:
        return self.record["settings"]

    @property
    def by(self) -> str | None:
        return self.settings.get("by")

    @property
    def published(self) -> dict[str, Any]:
        """The values from a paper that a study file gave for comparison."""
        return self.settings.get("published") or {}

    def has_table(self, table_name: str) -> bool:
        """Return whether the analysis wrote this table. Earlier releases wrote fewer tables."""
        return table_name in self.record["tables"]

    def get_uri(self, path: str) -> str:
        """Return the URI of a file or directory of this result, or raise if it is missing."""
        if not filesystem.get_file_info(uri := f"{self.directory}/{path}"):
            raise NotegramError(f"{uri} is missing; run `notegram {self.name}` again")
        return uri

    def read_parts(self, directory_name: str, columns: list[str]) -> Iterator[pa.Table]:
        """Yield `columns` of each file in a directory of Parquet parts, in name order."""
        return parquet.read_parts(self.get_uri(directory_name), columns)

    def read_work_rows(self, directory_name: str, work: Row, columns: list[str]) -> pa.Table:
        """Return `columns` of the rows of one `work`, from the part of the work's `chunk`."""
        uri = self.get_uri(f"{directory_name}/{parquet.format_part_name(work['chunk'])}")
        table = parquet.read_table(uri, ["work_id", *columns])
        return table.filter(pc.equal(table["work_id"], work["work_id"]))

    def read_table(self, table_name: str) -> pa.Table:
        """Return a whole result table, such as `entropy`."""
        return parquet.read_table(self.get_uri(get_table_path(table_name)))

    def iterate_batches(
        self, table_name: str, columns: list[str] | None = None
    ) -> Iterator[pa.RecordBatch]:
        """Yield a result table in batches."""
        return parquet.iterate_batches(self.get_uri(get_table_path(table_name)), columns)

    def read_rows(self, table_name: str, groups: list[str] | None = None) -> list[Row]:
        """Return the rows of a result table, or of `groups`. Without `--by`, `group` is ""."""
        rows = []
        for batch in self.iterate_batches(table_name):
            if self.by and groups is not None:
                batch = batch.filter(pc.is_in(batch["group"], pa.array(groups, pa.string())))
            rows += [{"group": ""} | row for row in batch.to_pylist()]
        return rows


def group_rows(rows: Iterable[Row], column: str) -> dict[Any, list[Row]]:
    """Return the rows for each value of `column`, in order of first appearance."""
    groups = defaultdict(list)
    for row in rows:
        groups[row[column]].append(row)
    return dict(groups)


def drop_null_rows(rows: Iterable[Row], column: str) -> list[Row]:
    """Return the rows in which `column` is not null."""
    return [row for row in rows if row[column] is not None]
