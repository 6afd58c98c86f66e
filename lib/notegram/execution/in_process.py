"""The executor for small inputs: it calls each function directly, on a single partition."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import override

import pyarrow as pa
import pyarrow.compute as pc

from notegram.execution.executor import Batches, Dataset, Executor, PartitionFunction, cast_batches

_MAX_COPIED_ROW_BYTES = 4096


@dataclass(frozen=True)
class InProcessDataset(Dataset):
    schema: pa.Schema
    iterate_batches: Callable[[], Batches]

    @override
    def map_partitions(self, function: PartitionFunction, schema: pa.Schema) -> Dataset:
        return InProcessDataset(
            schema, lambda: cast_batches(function(self.iterate_batches()), schema)
        )

    @override
    def shuffle_by_keys(self, keys: Sequence[str], note_count: int | None = None) -> Dataset:
        return InProcessDataset(self.schema, lambda: self.iterate_sorted(keys))

    @override
    def append_dataset(self, other: Dataset) -> Dataset:
        assert isinstance(other, InProcessDataset)
        return InProcessDataset(
            self.schema, lambda: chain(self.iterate_batches(), other.iterate_batches())
        )

    @override
    @contextmanager
    def cache_rows(self) -> Iterator[Dataset]:
        batches = list(self.iterate_batches())
        yield InProcessDataset(self.schema, lambda: iter(batches))

    @override
    def collect_table(self) -> pa.Table:
        return pa.Table.from_batches(self.iterate_batches(), self.schema)

    @override
    def iterate_sorted(self, keys: Sequence[str], partition_count: int = 1) -> Batches:
        table = self.collect_table()
        order = pc.sort_indices(table, [(key, "ascending") for key in keys])
        if table.nbytes > _MAX_COPIED_ROW_BYTES * len(table):
            # `take` would copy the large values into one array, which Arrow limits to 2 GB.
            return cast_batches((table.slice(index, 1) for index in order.to_pylist()), self.schema)
        return cast_batches([table.take(order)], self.schema)


class InProcessExecutor(Executor):
    name = "in-process"

    @override
    def get_partition_count(self, note_count: float) -> int:
        return 1

    @override
    def distribute_items[Item](
        self,
        items: Sequence[Item],
        note_counts: Sequence[float],
        function: Callable[[list[Item]], Iterable[pa.Table]],
        schema: pa.Schema,
    ) -> Dataset:
        return InProcessDataset(schema, lambda: cast_batches(function(list(items)), schema))
