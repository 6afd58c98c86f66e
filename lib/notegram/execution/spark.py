"""The executor for large inputs and clusters. It changes no setting of the Spark session."""

import copyreg
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import batched
from types import LazyImportType
from typing import Any, Self, override

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from notegram.execution import partitioning
from notegram.execution.executor import Batches, Dataset, Executor, PartitionFunction, cast_batches
from notegram.execution.spark_launcher import get_spark_context

_FETCH_BATCH_SIZE = 16
_SPARK_TYPE_NAMES = {
    pa.bool_(): "boolean",
    pa.int8(): "tinyint",
    pa.int16(): "smallint",
    pa.int32(): "int",
    pa.int64(): "bigint",
    pa.float32(): "float",
    pa.float64(): "double",
    pa.string(): "string",
    pa.binary(): "binary",
}


def _reduce_lazy_import(lazy_import: LazyImportType) -> tuple[Any, ...]:
    """Pickle the imported object. A closure's globals hold a proxy until the driver uses it."""
    return operator.getitem, ([lazy_import.resolve()], 0)


copyreg.pickle(LazyImportType, _reduce_lazy_import)


class SparkExecutor(Executor):
    name = "spark"

    def __init__(
        self, spark: SparkSession, partition_count: int | None = None, reason: str = ""
    ) -> None:
        """Run on `spark`, with `partition_count` partitions per step if it is given."""
        super().__init__(reason)
        self.spark = spark
        self._partition_count = partition_count

    @override
    def get_partition_count(self, note_count: float) -> int:
        if self._partition_count:
            return self._partition_count
        context = get_spark_context(self.spark)
        if context and str(context.master).partition("[")[0] == "local":
            core_count = context.defaultParallelism
            return partitioning.estimate_local_partition_count(note_count, core_count)
        return partitioning.estimate_cluster_partition_count(note_count)

    @override
    def distribute_items[Item](
        self,
        items: Sequence[Item],
        note_counts: Sequence[float],
        function: Callable[[list[Item]], Iterable[pa.Table]],
        schema: pa.Schema,
    ) -> Dataset:
        max_partition_count = self.get_partition_count(sum(note_counts))
        partitions = partitioning.balance_partitions(items, note_counts, max_partition_count)

        def process_partition(batches: Batches) -> Iterator[pa.Table]:
            for batch in batches:
                for partition_index in batch["id"].to_pylist():
                    yield from function(partitions[partition_index])

        partition_count = len(partitions) or 1
        indices = self.spark.range(len(partitions), numPartitions=partition_count)
        dataset = SparkDataset(pa.schema({"id": pa.int64()}), self, indices, partition_count)
        return dataset.map_partitions(process_partition, schema)


@dataclass(frozen=True)
class SparkDataset(Dataset):
    """A DataFrame, followed by Python functions that have not been added to its plan yet.

    Consecutive functions become one `mapInArrow` call, so their rows do not pass through the JVM.
    """

    schema: pa.Schema
    executor: SparkExecutor
    source: DataFrame
    partition_count: int
    pending_function: Callable[[Batches], Batches] | None = None

    @classmethod
    def from_dataframe(cls, dataframe: DataFrame) -> Self:
        """Wrap a caller's DataFrame. Shuffles get the session's shuffle partition count."""
        spark = dataframe.sparkSession
        schema = dataframe.limit(0).toArrow().schema
        partition_count = int(spark.conf.get("spark.sql.shuffle.partitions") or 1)
        return cls(schema, SparkExecutor(spark), dataframe, partition_count)

    def to_dataframe(self) -> DataFrame:
        if self.pending_function is None:
            return self.source
        return self.source.mapInArrow(self.pending_function, format_ddl(self.schema))

    @override
    def map_partitions(self, function: PartitionFunction, schema: pa.Schema) -> Self:
        previous_function = self.pending_function

        def apply_functions(batches: Batches) -> Batches:
            batches = previous_function(batches) if previous_function else filter(len, batches)
            return cast_batches(function(batches), schema)

        return replace(self, schema=schema, pending_function=apply_functions)

    @override
    def shuffle_by_keys(self, keys: Sequence[str], note_count: int | None = None) -> Self:
        partition_count = self.partition_count
        if note_count is not None:
            partition_count = self.executor.get_partition_count(note_count)
        # An explicit count keeps adaptive execution from merging small but expensive partitions.
        shuffled = self.to_dataframe().repartition(partition_count, *keys)
        shuffled = shuffled.sortWithinPartitions(*keys)
        return replace(self.with_dataframe(shuffled), partition_count=partition_count)

    @override
    def append_dataset(self, other: Dataset) -> Self:
        assert isinstance(other, SparkDataset)
        combined = self.with_dataframe(self.to_dataframe().union(other.to_dataframe()))
        return replace(combined, partition_count=max(self.partition_count, other.partition_count))

    @override
    @contextmanager
    def cache_rows(self) -> Iterator[Dataset]:
        dataframe = self.to_dataframe().persist()
        try:
            yield self.with_dataframe(dataframe)
        finally:
            dataframe.unpersist()

    @override
    def collect_table(self) -> pa.Table:
        return self.to_dataframe().toArrow().cast(self.schema)

    @override
    def iterate_sorted(self, keys: Sequence[str], partition_count: int) -> Batches:
        ranges = self.to_dataframe().repartitionByRange(partition_count, *keys)
        rows = ranges.sortWithinPartitions(*keys).toLocalIterator()
        for batch in batched(rows, _FETCH_BATCH_SIZE, strict=False):
            yield pa.RecordBatch.from_pylist([row.asDict(True) for row in batch], self.schema)

    def with_dataframe(self, dataframe: DataFrame, schema: pa.Schema | None = None) -> Self:
        """Return a dataset over `dataframe`, which was derived from `to_dataframe()`."""
        return replace(self, schema=schema or self.schema, source=dataframe, pending_function=None)


def format_ddl(fields: pa.Schema | pa.StructType) -> str:
    """Return Arrow `fields` as a Spark DDL string.

    >>> format_ddl(pa.schema({"order": pa.int32(), "context": pa.list_(pa.float64())}))
    'struct<`order`: int, `context`: array<double>>'
    """

    def format_type(data_type: pa.DataType) -> str:
        if pa.types.is_list(data_type):
            return f"array<{format_type(data_type.value_type)}>"
        if pa.types.is_struct(data_type):
            return format_ddl(data_type)
        return _SPARK_TYPE_NAMES[data_type]

    columns = (f"{quote_identifier(field.name)}: {format_type(field.type)}" for field in fields)
    return f"struct<{', '.join(columns)}>"


def quote_identifier(name: str) -> str:
    return f"`{name.replace('`', '``')}`"
