"""The interface that every analysis is written against: map over partitions, and group by key."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import groupby, pairwise
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

type Batches = Iterator[pa.RecordBatch]
type PartitionFunction = Callable[[Batches], Iterable[pa.Table | pa.RecordBatch]]


class Dataset(ABC):
    """A lazily evaluated, partitioned Arrow table.

    Each action (`collect_table`, `iterate_sorted`) evaluates it again, unless it is cached.
    """

    schema: pa.Schema

    @abstractmethod
    def map_partitions(self, function: PartitionFunction, schema: pa.Schema) -> Dataset:
        """Apply `function` to the non-empty record batches of each partition.

        Args:
            function: Yields tables whose columns are selected by name and cast to `schema`.
            schema: The schema of the result.
        """

    @abstractmethod
    def shuffle_by_keys(self, keys: Sequence[str], note_count: int | None = None) -> Dataset:
        """Move rows with equal `keys` to one partition, and sort each partition by `keys`.

        Args:
            keys: Column names.
            note_count: The size of the next step, which sets its partition count. By default the
                partition count is unchanged.
        """

    @abstractmethod
    def append_dataset(self, other: Dataset) -> Dataset:
        """Return the rows of this dataset and of `other`, which has the same schema."""

    @abstractmethod
    def cache_rows(self) -> AbstractContextManager[Dataset]:
        """Return a context in which the yielded dataset is evaluated at most once."""

    @abstractmethod
    def collect_table(self) -> pa.Table:
        """Return all rows to the driver, in an unspecified order."""

    @abstractmethod
    def iterate_sorted(self, keys: Sequence[str], partition_count: int) -> Batches:
        """Yield all rows in ascending order of `keys`. Call it on a cached dataset.

        The driver holds about one of `partition_count` equal parts at a time.
        """

    def map_groups(
        self,
        keys: Sequence[str],
        function: Callable[[pa.Table], pa.Table],
        schema: pa.Schema,
        note_count: int | None = None,
    ) -> Dataset:
        """Call `function` once per distinct value of `keys`, with its rows in any order."""

        def map_each_group(batches: Batches) -> Iterator[pa.Table]:
            return (function(rows) for _, rows in iterate_groups(batches, keys))

        return self.shuffle_by_keys(keys, note_count).map_partitions(map_each_group, schema)


class Executor(ABC):
    """Creates datasets. Functions that it runs must be picklable, as Spark requires."""

    name: ClassVar[str]

    def __init__(self, reason: str) -> None:
        self.reason = reason
        """Why this executor was chosen, as recorded in `run.json`."""

    @abstractmethod
    def get_partition_count(self, note_count: float) -> int:
        """Return the number of partitions for a step that processes `note_count` notes."""

    @abstractmethod
    def distribute_items[Item](
        self,
        items: Sequence[Item],
        note_counts: Sequence[float],
        function: Callable[[list[Item]], Iterable[pa.Table]],
        schema: pa.Schema,
    ) -> Dataset:
        """Distribute `items` over partitions, and call `function` on each partition's items.

        Args:
            items: Small picklable values, such as file paths.
            note_counts: The size of each item, in notes or an equivalent amount of work. They
                set the partition count and balance the partitions.
            function: Yields the rows of one partition.
            schema: The schema of the result.
        """

    def map_items[Item](
        self,
        items: Sequence[Item],
        note_counts: Sequence[float],
        function: Callable[[Item], pa.Table],
        schema: pa.Schema,
    ) -> Dataset:
        """Like `distribute_items`, with a `function` that converts one item to one table."""
        return self.distribute_items(items, note_counts, lambda part: map(function, part), schema)


def cast_batches(tables: Iterable[pa.Table | pa.RecordBatch], schema: pa.Schema) -> Batches:
    """Yield the non-empty batches of `tables`, with columns selected by name and cast."""
    for table in filter(len, tables):
        yield from filter(len, pa.table(table).select(schema.names).cast(schema).to_batches())


def iterate_groups(
    batches: Iterable[pa.RecordBatch], keys: Sequence[str]
) -> Iterator[tuple[tuple[Any, ...], pa.Table]]:
    """Yield the key and the rows of each run of equal `keys`, even if it spans several batches.

    >>> batches = [pa.record_batch({"id": [1, 2]}), pa.record_batch({"id": [2, 3]})]
    >>> [(key, len(rows)) for key, rows in iterate_groups(batches, ["id"])]
    [((1,), 1), ((2,), 2), ((3,), 1)]
    """

    def split_batches() -> Iterator[tuple[tuple[Any, ...], pa.RecordBatch]]:
        for batch in batches:
            columns = [batch[key].to_numpy(zero_copy_only=False) for key in keys]
            key_changes = np.any([column[1:] != column[:-1] for column in columns], axis=0)
            for start, end in pairwise([0, *(np.flatnonzero(key_changes) + 1), len(batch)]):
                yield tuple(batch[key][start].as_py() for key in keys), batch[start:end]

    for key, slices in groupby(split_batches(), key=lambda item: item[0]):
        yield key, pa.Table.from_batches([batch for _, batch in slices])
