"""The two steps of the Zipf analysis: measure each work, then pool the works."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from pyspark.sql import DataFrame

from notegram.config import Zipf
from notegram.execution.executor import Batches, Dataset
from notegram.stages.zipf_measures import measure_batch
from notegram.stages.zipf_pooling import pool_vocabularies
from notegram.stages.zipf_schemas import MEASURE_SCHEMA, WORK_SCHEMA
lazy from notegram.execution.spark import SparkDataset


def compute_measures(works: pa.RecordBatch, config: Zipf) -> pa.Table:
    """Return the rows of `MEASURE_SCHEMA`, in the order of `works`.

    Args:
        works: The input of `measure_batch`, with the columns of `WORK_SCHEMA`.
        config: The options of the analysis.
    """
    measures = pa.table(measure_batch(works, config))
    work_indices = pc.index_in(measures["work_id"], works["work_id"]).to_numpy()
    for name in WORK_SCHEMA.names:
        measures = measures.append_column(name, works[name].take(work_indices))
    return measures.take(np.argsort(work_indices, kind="stable"))


def measure_dataset(works: Dataset, config: Zipf) -> Dataset:
    """Apply `compute_measures` with `config` to each batch of `works`."""

    def measure_partition(batches: Batches) -> Iterator[pa.Table]:
        return (compute_measures(batch, config) for batch in batches)

    return works.map_partitions(measure_partition, MEASURE_SCHEMA)


def measure_works(scores: DataFrame, settings: Zipf) -> DataFrame:
    """Return the fits, tail tests and vocabulary of each work, unit and model.

    Args:
        scores: One row per work, with its events in list columns, as from `Selection.scores`.
        settings: The options of the analysis.
    """
    return _to_dataframe(measure_dataset(SparkDataset.from_dataframe(scores), settings))


def pool(
    measures: DataFrame, settings: Zipf, notes: Mapping[tuple[str, str], int], shards: int = 1
) -> DataFrame:
    """Return the fits and tail tests of the summed vocabularies of each group, unit and model.

    Args:
        measures: The result of `measure_works`.
        settings: The options of the analysis.
        notes: The number of notes, words or tokens of each (group, kind).
        shards: The number of hash partitions of the types.
    """
    dataset = SparkDataset.from_dataframe(measures)
    return _to_dataframe(pool_vocabularies(dataset, settings, notes, shards))


def _to_dataframe(dataset: Dataset) -> DataFrame:
    assert isinstance(dataset, SparkDataset)
    return dataset.to_dataframe()
