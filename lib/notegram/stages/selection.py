"""Assigns each work to a group, and gives each excluded work the reason for its exclusion."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from pyspark.sql import DataFrame

from notegram.algorithms.ragged import get_offsets
from notegram.array_types import BoolArray
from notegram.arrow_tables import replace_column
from notegram.config import suggest_choice
from notegram.errors import NotegramError
from notegram.execution.executor import Batches, Dataset
lazy from notegram.execution.spark import SparkDataset
lazy from notegram.stages import sql

MISSING_GROUP = "(none)"
"""The group of the works whose `--by` value is null or empty."""
NOT_SELECTED = "not selected by --where"
DUPLICATE_KEY = "__duplicate_key"
"""A column whose value the works of a near-duplicate group share."""
COPY_COLUMNS = ["group", "notes", "source", "work"]
"""The columns that decide which of several copies is preferred."""
REQUIRED_COLUMNS = ["source", "work", "kind", "notes", "variant", "fingerprint"]
"""The columns of the works that `filter_works` reads, besides those of `WorkFilter`."""

_COPY_REASONS = {
    "fingerprint": "the same notes as another work (--distinct)",
    DUPLICATE_KEY: "a near-duplicate of another work (--deduplicate)",
}
_DECISION_FIELDS = [pa.field("group", pa.string()), pa.field("left_out", pa.string())]
# Intermediate columns. The prefix keeps them apart from the user's metadata columns.
_IS_SELECTED, _GROUP_VALUE = "__is_selected", "__group_value"


@dataclass(frozen=True)
class WorkFilter:
    """The options that select and group works, resolved against a corpus's columns."""

    where: str | None = None
    group_column: str | None = None
    group_expression: str | None = None
    copy_key: str | None = None
    """If set, only one of a group's works with equal values of this column is kept."""

    @classmethod
    def from_options(
        cls, column_names: Sequence[str], where: str | None, by: str | None, copy_key: str | None
    ) -> Self:
        """Resolve `by` to one of `column_names`, ignoring case, or else to a SQL expression."""
        if by is None:
            return cls(where, None, None, copy_key)
        if matches := [name for name in column_names if name.lower() == by.lower()]:
            return cls(where, matches[0], None, copy_key)
        if re.fullmatch(r"[^\W\d]\w*", by):
            raise NotegramError(f"--by {by!r}: no such column; {suggest_choice(by, column_names)}")
        return cls(where, None, by, copy_key)

    @property
    def sql_option(self) -> str | None:
        """The name of an option that only Spark can evaluate, if there is one."""
        if self.where is not None:
            return "--where"
        return None if self.group_expression is None else "--by"

    def has_numeric_groups(self, works: Dataset) -> bool:
        """Return whether the `--by` value of `works` is a number."""
        if self.group_expression is not None:
            return sql.is_numeric(works, self.group_expression, "--by")
        data_type = works.schema.field(self.group_column).type if self.group_column else pa.null()
        return pa.types.is_integer(data_type) or pa.types.is_floating(data_type)


def select_works(
    works: DataFrame, where: str | None = None, by: str | None = None, distinct: bool = False
) -> DataFrame:
    """Add the columns `group` and `left_out` to a DataFrame of works.

    Args:
        works: Rows of a corpus's `works` table.
        where: A SQL condition that a work must satisfy.
        by: A column name or SQL expression whose value is the work's group.
        distinct: Whether to keep only the first of a group's works that have the same notes.

    Returns:
        The works. `left_out` is the reason for a work's exclusion, or null if it is used.
    """
    dataset = SparkDataset.from_dataframe(works)
    work_filter = WorkFilter.from_options(
        works.columns, where, by, "fingerprint" if distinct else None
    )
    columns = [name for name in works.columns if name not in ("group", "left_out")]
    selected = filter_works(dataset, work_filter, columns)
    assert isinstance(selected, SparkDataset)
    return selected.to_dataframe()


def filter_works(
    works: Dataset,
    work_filter: WorkFilter,
    output_columns: Sequence[str],
    excluded_kinds: Mapping[str, str] | None = None,
) -> Dataset:
    """Return `output_columns` of every work, followed by its `group` and `left_out`.

    Args:
        works: Has `REQUIRED_COLUMNS`, and any column that `work_filter` refers to.
        work_filter: With a `copy_key`, the rows are shuffled; otherwise they keep their partition.
        output_columns: The columns of `works` to keep.
        excluded_kinds: The exclusion reason for each `kind` that the analysis cannot use.
    """
    group_column, copy_key = work_filter.group_column, work_filter.copy_key
    output_schema = pa.schema([*map(works.schema.field, output_columns), *_DECISION_FIELDS])
    kept_columns = list(
        dict.fromkeys([*output_columns, *REQUIRED_COLUMNS, *filter(None, [copy_key])])
    )
    if work_filter.sql_option:
        works = sql.evaluate_options(
            works,
            list(dict.fromkeys([*kept_columns, *filter(None, [group_column])])),
            conditions={_IS_SELECTED: ("--where", work_filter.where)},
            labels={_GROUP_VALUE: ("--by", work_filter.group_expression)},
        )
        group_column = _GROUP_VALUE if work_filter.group_expression else group_column

    def add_decisions(batch: pa.RecordBatch) -> pa.Table:
        return (
            pa.table(batch.select(kept_columns))
            .append_column("group", _get_groups(batch, group_column))
            .append_column("left_out", _get_exclusion_reasons(batch, excluded_kinds or {}))
        )

    def decide_partition(batches: Batches) -> Iterator[pa.Table]:
        return map(add_decisions, batches)

    if not copy_key:
        return works.map_partitions(decide_partition, output_schema)
    fields = [*map(works.schema.field, kept_columns), *_DECISION_FIELDS]
    decided = works.map_partitions(decide_partition, pa.schema(fields)).shuffle_by_keys([copy_key])
    return decided.map_partitions(partial(_exclude_copies, copy_key), output_schema)


def _get_groups(works: pa.RecordBatch, column_name: str | None) -> pa.Array:
    if column_name is None:
        return pa.repeat("", len(works))
    values = works[column_name]
    if pa.types.is_floating(values.type):  # Arrow would format 2.0 as "2"
        values = pa.array([None if value is None else repr(value) for value in values.to_pylist()])
    labels = values.cast(pa.string()).fill_null("")
    return pc.if_else(pc.equal(labels, ""), MISSING_GROUP, labels)


def _get_exclusion_reasons(works: pa.RecordBatch, excluded_kinds: Mapping[str, str]) -> pa.Array:
    """Return the reason of the first exclusion rule that applies to each work, or null."""
    rules = {}
    if _IS_SELECTED in works.column_names:
        rules[NOT_SELECTED] = pc.invert(works[_IS_SELECTED].fill_null(False))
    rules["no notes"] = pc.equal(works["notes"], 0)
    rules["a variant of another tune"] = works["variant"].is_valid()
    rules |= {reason: pc.equal(works["kind"], kind) for kind, reason in excluded_kinds.items()}
    return pc.case_when(pa.StructArray.from_arrays(rules.values(), list(rules)), *rules)


def list_copies(works: Dataset, key_column: str, schema: pa.Schema) -> Dataset:
    """Return the `schema` columns of the `works` that repeat a preferred work of their group.

    Args:
        works: Has `COPY_COLUMNS` and `key_column`.
        key_column: An integer column whose value copies share.
        schema: Some columns of `works`.
    """

    def filter_copies(batches: Batches) -> Iterator[pa.Table]:
        if partition := list(batches):
            sorted_works, is_copy = _find_copies(pa.Table.from_batches(partition), key_column)
            yield sorted_works.filter(is_copy)

    return works.shuffle_by_keys([key_column]).map_partitions(filter_copies, schema)


def _exclude_copies(key_column: str, batches: Batches) -> Iterator[pa.Table]:
    if partition := list(batches):
        works = pa.Table.from_batches(partition)
        is_used = works["left_out"].is_null()
        used, is_copy = _find_copies(works.filter(is_used), key_column)
        reason = _COPY_REASONS[key_column]
        yield replace_column(used, "left_out", pc.if_else(is_copy, reason, used["left_out"]))
        yield works.filter(pc.invert(is_used))


def _find_copies(works: pa.Table, key_column: str) -> tuple[pa.Table, BoolArray]:
    """Sort `works`, and flag all but the longest, then first, of each group and key."""
    order = {"group": "ascending", key_column: "ascending", "notes": "descending"}
    works = works.sort_by([*order.items(), ("source", "ascending"), ("work", "ascending")])
    groups, keys = works["group"].to_numpy(), works[key_column].to_numpy()
    is_copy = np.zeros(len(works), bool)
    is_copy[1:] = (groups[1:] == groups[:-1]) & (keys[1:] == keys[:-1])
    return works, is_copy


def nest_events(works: pa.Table, events: pa.Table, columns: Sequence[str]) -> pa.Table:
    """Return `works` with a list column for each of the `columns` of `events`.

    `events` holds the `written_notes` rows of each work, in the order of `works`.
    """
    offsets = get_offsets(works["written_notes"].to_numpy())
    for name in columns:
        values = events[name].combine_chunks()
        works = works.append_column(name, pa.ListArray.from_arrays(offsets, values))
    return works
