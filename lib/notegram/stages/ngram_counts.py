"""N-gram counting over a dataset of melodies.

Counts are shuffled as shards, each a count matrix in one binary value. Spark then moves thousands
of rows instead of hashing millions, and the child contexts of a parent arrive in one row.
"""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np
import pyarrow as pa

from notegram.algorithms import ngrams, strata
from notegram.array_types import FloatArray, IntArray
from notegram.execution.executor import Batches, Dataset

MELODY_SCHEMA = pa.schema({"stratum": pa.int64(), "symbols": pa.list_(pa.float64())})
CROSS_WORK_MELODY_SCHEMA = pa.schema(
    [*MELODY_SCHEMA, ("first_orders", pa.list_(pa.int8())), ("tiers", pa.list_(pa.int8()))]
)
"""Adds the fields of `ngrams.CrossWorkTokens`."""
SHARD_SCHEMA = pa.schema({"order": pa.int32(), "shard": pa.int32(), "ngram_counts": pa.binary()})
NGRAM_SCHEMA = pa.schema(
    {"group": pa.int32(), "order": pa.int32(), "context": pa.list_(pa.float64())}
    | {"target": pa.float64(), "count": pa.int64()}
)


def count_shards(
    melodies: Dataset,
    max_order: int,
    octave: ngrams.Octave | None = None,
    shard_count: int = 1,
    note_count: int | None = None,
    group_sizes: IntArray | None = None,
) -> Dataset:
    """Return the n-gram counts of every order, as one `SHARD_SCHEMA` row per order and shard.

    Args:
        melodies: Rows of `MELODY_SCHEMA` or `CROSS_WORK_MELODY_SCHEMA`.
        max_order: The length of the longest context.
        octave: The octave shift; None for no shift.
        shard_count: The number of shards per order, at most 2**16.
        note_count: Sets the partition count of the result, as in `Dataset.shuffle_by_keys`.
        group_sizes: The tokens of each group, for `ngrams.partition_by_parent`.
    """

    def count_partition(batches: Batches) -> Iterator[pa.Table]:
        for counts in ngrams.count_all_orders(map(unpack_melodies, batches), max_order, octave):
            for shard in ngrams.partition_by_parent(counts, shard_count, group_sizes):
                yield _pack_shard(*shard)

    def merge_partition(batches: Batches) -> Iterator[pa.Table]:
        # Streaming, because a shard's partial counts grow with the number of input partitions.
        for (_, shard_index), rows in groupby(iterate_shards(batches), itemgetter(0)):
            yield _pack_shard(shard_index, ngrams.merge_counts(counts for _, counts in rows))

    partial_shards = melodies.map_partitions(count_partition, SHARD_SCHEMA)
    shuffled = partial_shards.shuffle_by_keys(["order", "shard"], note_count)
    return shuffled.map_partitions(merge_partition, SHARD_SCHEMA)


def unpack_melodies(batch: pa.RecordBatch) -> ngrams.Melodies:
    """Convert a `batch` of `MELODY_SCHEMA` or `CROSS_WORK_MELODY_SCHEMA` to NumPy arrays."""
    offsets, cross_work = batch["symbols"].offsets.to_numpy().astype(np.int64), None
    if "first_orders" in batch.column_names:
        tiers = batch["tiers"].flatten().to_numpy().reshape(len(batch), -1)
        cross_work = ngrams.CrossWorkTokens(batch["first_orders"].flatten().to_numpy(), tiers)
    symbols, melody_strata = batch["symbols"].flatten().to_numpy(), batch["stratum"].to_numpy()
    return ngrams.Melodies(symbols, offsets - offsets[0], melody_strata, cross_work)


def iterate_shards(batches: Batches) -> Iterator[tuple[tuple[int, int], FloatArray]]:
    """Yield the order and the shard index of each row of `batches`, with its count matrix."""
    for batch in batches:
        keys = zip(batch["order"].to_pylist(), batch["shard"].to_pylist(), strict=True)
        yield from zip(keys, unpack_shards(batch), strict=True)


def unpack_shards(shards: pa.RecordBatch | pa.Table) -> Iterator[FloatArray]:
    """Yield the read-only count matrix of each row of `shards`."""
    for order, packed in zip(shards["order"].to_pylist(), shards["ngram_counts"], strict=True):
        yield np.frombuffer(packed.as_buffer()).reshape(-1, order + 3)


def _pack_shard(shard_index: int, ngram_counts: FloatArray) -> pa.Table:
    data = pa.py_buffer(np.ascontiguousarray(ngram_counts))
    offsets = pa.py_buffer(np.array([0, data.size], np.int32))
    packed = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, data])  # without a copy
    return pa.table([[ngrams.get_order(ngram_counts)], [shard_index], packed], schema=SHARD_SCHEMA)


def tabulate_ngrams(ngram_counts: FloatArray) -> pa.Table:
    """Return the `NGRAM_SCHEMA` rows of all tokens of each group in `ngram_counts`."""
    ngram_counts = ngram_counts[strata.get_measures(ngram_counts[:, 0]) == strata.PAPER]
    groups = strata.unpack_strata(ngram_counts[:, 0])[0]
    counts = ngrams.merge_counts([np.column_stack([groups, ngram_counts[:, 1:]])])
    order, symbols = ngrams.get_order(counts), counts[:, 1:-2].ravel()
    contexts = pa.ListArray.from_arrays(
        np.arange(len(counts) + 1) * order, pa.array(symbols, mask=symbols == ngrams.START_SYMBOL)
    )
    columns = [counts[:, 0], np.full(len(counts), order), contexts, counts[:, -2], counts[:, -1]]
    return pa.table(columns, NGRAM_SCHEMA.names).cast(NGRAM_SCHEMA)
