"""Merge the works' vocabularies into pools, and compute each pool's spectrum and fits."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from notegram.algorithms.hash_table import hash_strings, partition_by_hash
from notegram.algorithms.ragged import batch_by_size
from notegram.config import Zipf
from notegram.execution.executor import Batches, Dataset
from notegram.stages.zipf_measures import measure_spectrum
from notegram.stages.zipf_schemas import MODELS, POOL_KEYS, POOL_SCHEMA, UNITS

type PoolKey = tuple[str, ...]

MAX_LABELLED_TYPES = 20
"""Per pool, for types of length 1 and separately for longer types, which are much rarer."""

_TYPE_BATCH_SIZE = 2_000_000
_SHARD_SCHEMA = pa.schema({"shard": pa.int32(), "types": pa.binary()})
_FREQUENCY_SCHEMA = pa.schema(
    {"pool": pa.int32(), "token": pa.string(), "length": pa.int64(), "frequency": pa.int64()}
)
_TYPE_SCHEMA = _FREQUENCY_SCHEMA.append(pa.field("types", pa.int64()))
"""`token` is null in a row that aggregates unlabelled types."""


def pool_vocabularies(
    measures: Dataset, config: Zipf, note_counts: Mapping[tuple[str, str], int], shard_count: int
) -> Dataset:
    """Return one row of `POOL_SCHEMA` per group, kind, unit and model.

    Types are hash-partitioned by label, and shuffled as one serialized table per shard, which is
    much faster in Spark than one row per type.

    Args:
        measures: Has the columns of `VOCABULARY_SCHEMA`.
        config: The options of the analysis.
        note_counts: The number of notes, words or tokens of each (group, kind).
        shard_count: The number of hash partitions of the types.
    """
    keys = [(*group, unit, model) for group, unit, model in product(note_counts, UNITS, MODELS)]
    pool_indices: dict[PoolKey, int] = {key: index for index, key in enumerate(keys)}

    def split_into_shards(batches: Batches) -> Iterator[pa.Table]:
        tables = (_flatten_vocabularies(batch, pool_indices) for batch in batches)
        for table_batch in batch_by_size(filter(len, tables), len, _TYPE_BATCH_SIZE):
            types = pa.concat_batches(_sum_frequencies(table_batch).to_batches())
            for shard, rows in partition_by_hash(hash_strings(types["token"]), shard_count):
                serialized = types.take(rows).serialize().to_pybytes()
                yield pa.table({"shard": [shard], "types": [serialized]})

    def measure_group(types: pa.Table) -> pa.Table:
        key = keys[types["pool"][0].as_py()]
        return _measure_pool(types, key, config, note_counts[key[0], key[1]])

    note_count = sum(note_counts.values())
    shards = measures.map_partitions(split_into_shards, _SHARD_SCHEMA)
    types = shards.map_groups(["shard"], _merge_shard, _TYPE_SCHEMA, note_count)
    return types.map_groups(["pool"], measure_group, POOL_SCHEMA, note_count)


def _flatten_vocabularies(measures: pa.RecordBatch, pool_indices: dict[PoolKey, int]) -> pa.Table:
    keys = zip(*(measures[key].to_pylist() for key in POOL_KEYS), strict=True)
    row_pools = pa.array([pool_indices[key] for key in keys], pa.int32())
    pools = row_pools.take(pc.list_parent_indices(measures["vocabulary"]))
    return pa.table([pools, *measures["vocabulary"].flatten().flatten()], schema=_FREQUENCY_SCHEMA)


def _sum_frequencies(tables: list[pa.Table]) -> pa.Table:
    sums = _sum_by(pa.concat_tables(tables), ["pool", "token", "length"], "frequency")
    return sums.select(_FREQUENCY_SCHEMA.names)


def _merge_shard(shard: pa.Table) -> pa.Table:
    batches = (pa.ipc.read_record_batch(v.as_py(), _FREQUENCY_SCHEMA) for v in shard["types"])
    types = _sum_frequencies(list(map(pa.table, batches)))
    return _drop_rare_labels(types.append_column("types", pa.repeat(1, len(types))))


def _drop_rare_labels(types: pa.Table) -> pa.Table:
    """Keep the labels of each pool's most frequent types, and aggregate the other rows."""
    classes = 2 * types["pool"].to_numpy() + (types["length"].to_numpy() > 1)
    sort_keys = types.select(["frequency", "token"]).append_column("class", pa.array(classes))
    labelled_rows = np.flatnonzero(types["token"].is_valid())
    sort_order = [("class", "ascending"), ("frequency", "descending"), ("token", "ascending")]
    order = labelled_rows[pc.sort_indices(sort_keys.take(labelled_rows), sort_order)]
    ranks = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    is_kept = np.zeros(len(types), bool)
    is_kept[order[ranks < MAX_LABELLED_TYPES]] = True
    unlabelled = _sum_by(types.filter(~is_kept), ["pool", "length", "frequency"], "types")
    unlabelled = unlabelled.append_column("token", pa.nulls(len(unlabelled), pa.string()))
    labelled = types.filter(is_kept).cast(_TYPE_SCHEMA)
    return pa.concat_tables([labelled, unlabelled.select(_TYPE_SCHEMA.names)])


def _measure_pool(types: pa.Table, key: PoolKey, config: Zipf, note_count: int) -> pa.Table:
    types = _drop_rare_labels(types)
    spectrum = _sum_by(types, ["frequency"], "types").sort_by("frequency")
    tokens = types.append_column("tokens", pc.multiply(types["frequency"], types["types"]))
    labelled = types.filter(types["token"].is_valid()).select(["token", "length", "frequency"])
    labelled = labelled.sort_by([("frequency", "descending"), ("token", "ascending")])
    row: dict[str, Any] = dict(zip(POOL_KEYS, key, strict=True))
    row |= measure_spectrum(spectrum["frequency"], spectrum["types"], config, note_count)
    row["spectrum"] = spectrum.to_pylist()
    row["lengths"] = _sum_by(tokens, ["length"], "tokens").sort_by("length").to_pylist()
    row["commonest"] = labelled.rename_columns({"frequency": "count"}).to_pylist()
    return pa.Table.from_pylist([row], POOL_SCHEMA)


def _sum_by(table: pa.Table, keys: list[str], column: str) -> pa.Table:
    sums = table.group_by(keys, use_threads=False).aggregate([(column, "sum")])
    return sums.rename_columns({f"{column}_sum": column})
