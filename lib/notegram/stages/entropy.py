"""The entropy sums of a dataset of n-gram counts, and the DataFrame interface to both."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
lazy from pyspark.sql import DataFrame

from notegram.algorithms.benefit import estimate_benefits
from notegram.algorithms.conditional_entropy import (
    GROUP,
    SAMPLED,
    SumOptions,
    Sums,
    compute_sums,
    merge_sums,
)
from notegram.algorithms.ngrams import Octave
from notegram.algorithms.strata import MEASURES
from notegram.array_types import FloatArray, IntArray
from notegram.execution.executor import Batches, Dataset
from notegram.stages.ngram_counts import NGRAM_SCHEMA, count_shards, iterate_shards, tabulate_ngrams
lazy from notegram.execution.spark import SparkDataset

_INT_LIST = pa.list_(pa.int64())
SUMS_SCHEMA = pa.schema({"group": pa.int64(), "paper": _INT_LIST, "replicates": _INT_LIST})
"""The flattened matrices of `Sums`, for one group."""
_ESTIMATE_SCHEMA = pa.schema(
    {"group": pa.int64(), "paper": _INT_LIST, "estimates": pa.list_(pa.float64())}
)
_NOTES_PER_GROUP = 2000  # merging one group's sums costs about as much as counting these


def sum_shards(shards: Iterable[FloatArray], options: SumOptions) -> pa.Table:
    """Reduce the count matrices `shards` to one `SUMS_SCHEMA` row per group that they contain."""
    if not (partial_sums := [compute_sums(counts, options) for counts in shards]):
        return SUMS_SCHEMA.empty_table()
    sums = merge_sums(partial_sums)
    groups = np.unique(sums.paper[:, GROUP])
    return pa.table([groups, *(_pack_groups(matrix, groups) for matrix in sums)], SUMS_SCHEMA.names)


def _pack_groups(matrix: IntArray, groups: IntArray) -> pa.Array:
    row_offsets = np.append(np.searchsorted(matrix[:, GROUP], groups), len(matrix))
    return pa.ListArray.from_arrays(row_offsets * matrix.shape[1], matrix.ravel())


def unpack_sums(rows: pa.Table, run_count: int) -> Sums:
    """Merge `rows` of `SUMS_SCHEMA`, which were computed with `run_count` sampled runs."""
    paper = _flatten_lists(rows["paper"]).reshape(-1, SAMPLED.start + run_count)
    return merge_sums([Sums(paper, _flatten_lists(rows["replicates"]).reshape(-1, SAMPLED.start))])


def _flatten_lists(column: pa.ChunkedArray) -> NDArray[Any]:
    return column.combine_chunks().flatten().to_numpy()


def collect_estimates(
    sums: Dataset, options: SumOptions, permutes_first_order: bool
) -> tuple[IntArray, FloatArray]:
    """Return the merged `Sums.paper` of `sums`, and every group's benefits.

    The sums of the replicates, which are far larger, are reduced in tasks.

    Args:
        sums: The results of `sum_shards` for all partitions.
        options: Which sums were computed. Its `tier_counts` is required.
        permutes_first_order: As in `estimate_benefits`.

    Returns:
        The sums, and the results of `estimate_benefits` stacked along a first axis of groups.
    """
    assert options.tier_counts is not None
    _, order_count, group_count = options.tier_counts.shape
    tier_count = int(options.tier_counts.max())

    def estimate_group(rows: pa.Table) -> pa.Table:
        paper, replicates = unpack_sums(rows, options.run_count)
        estimates = estimate_benefits(replicates, order_count - 1, tier_count, permutes_first_order)
        return pa.table(
            [paper[:1, GROUP], [paper.ravel()], [estimates.ravel()]], schema=_ESTIMATE_SCHEMA
        )

    rows = sums.map_groups(
        ["group"], estimate_group, _ESTIMATE_SCHEMA, group_count * _NOTES_PER_GROUP
    )
    table = rows.collect_table().sort_by("group")
    shape = group_count, -1, len(MEASURES), order_count, tier_count + 1
    paper_sums = _flatten_lists(table["paper"]).reshape(-1, SAMPLED.start + options.run_count)
    return paper_sums, _flatten_lists(table["estimates"]).reshape(shape)


def count_ngrams(
    melodies: DataFrame, max_order: int, octave: Octave | None = None, shards: int = 1
) -> DataFrame:
    """Return the packed n-gram counts of orders 0 to `max_order`.

    Args:
        melodies: One row per melody, with an integer `stratum` and a list of numeric `symbols`.
        max_order: The length of the longest context.
        octave: The octave shift; None for no shift.
        shards: The number of result rows per order, at most 2**16.
    """
    dataset = SparkDataset.from_dataframe(melodies)
    return _get_dataframe(count_shards(dataset, max_order, octave, shards))


def entropy_sums(counts: DataFrame, plan: SumOptions) -> DataFrame:
    """Return the packed sums behind conditional entropy and its baselines, for `unpack_sums`.

    Args:
        counts: The result of `count_ngrams`.
        plan: Which sums to compute.
    """

    def sum_partition(batches: Batches) -> Iterator[pa.Table]:
        yield sum_shards((ngram_counts for _, ngram_counts in iterate_shards(batches)), plan)

    dataset = SparkDataset.from_dataframe(counts)
    return dataset.map_partitions(sum_partition, SUMS_SCHEMA).to_dataframe()


def ngram_table(counts: DataFrame) -> DataFrame:
    """Unpack the `counts` of `count_ngrams` to `group`, `order`, `context`, `target`, `count`."""

    def tabulate_partition(batches: Batches) -> Iterator[pa.Table]:
        return (tabulate_ngrams(ngram_counts) for _, ngram_counts in iterate_shards(batches))

    dataset = SparkDataset.from_dataframe(counts)
    return dataset.map_partitions(tabulate_partition, NGRAM_SCHEMA).to_dataframe()


def _get_dataframe(dataset: Dataset) -> DataFrame:
    assert isinstance(dataset, SparkDataset)
    return dataset.to_dataframe()
