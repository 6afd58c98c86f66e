"""The prediction tasks of a surprisal run, which communicate through staged Parquet files."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from notegram.algorithms.ppm import MEASURES
from notegram.algorithms.ragged import batch_by_size, concatenate_ranges
from notegram.array_types import FloatArray
from notegram.config import Surprisal
from notegram.music.encoding import Encoding
from notegram.stages import surprisal_models
from notegram.stages.surprisal_melodies import concatenate_melodies
from notegram.storage import parquet
lazy from notegram.algorithms import mixture

OUTPUT_SCHEMA = pa.schema({"chunk": pa.int32(), "uri": pa.string()})
"""A file of predictions: `note_index` within the chunk, `MEASURES`, and perhaps `distribution`."""
WEIGHT_SCHEMA = pa.schema({"name": pa.string(), "weights": pa.list_(pa.float64())})

MAX_FOLD_TASK_COUNT = 16
_MIN_TASK_NOTE_COUNT = 1_000_000
_LEARNING_ORDER = ["fold", "source", "work", "chunk", "first_note"]


class PredictionTask(NamedTuple):
    """Predicts the works of some folds. Tasks depend on the data alone, not on the executor."""

    task_index: int
    chunk_indices: tuple[int, ...]
    """The scored chunks that the task loads."""
    folds: tuple[int, ...]


def plan_cross_validation(chunk_indices: list[int], fold_count: int) -> list[PredictionTask]:
    """Return tasks that each load all `chunk_indices` and predict some of the folds."""
    groups = np.array_split(np.arange(fold_count), min(fold_count, MAX_FOLD_TASK_COUNT))
    return [
        PredictionTask(index, tuple(chunk_indices), tuple(folds.tolist()))
        for index, folds in enumerate(groups)
    ]


def plan_application(
    note_counts: Mapping[int, int], training_note_count: int, learns: bool
) -> list[PredictionTask]:
    """Return tasks that apply a separately trained model.

    Args:
        note_counts: The size of each scored chunk.
        training_note_count: Each task rebuilds the model, so tasks grow with it.
        learns: Whether the model learns the scored works, which requires a single task.
    """
    min_size = max(_MIN_TASK_NOTE_COUNT, training_note_count // 4)
    min_size = sum(note_counts.values()) if learns else min_size
    groups = batch_by_size(sorted(note_counts), note_counts.__getitem__, min_size)
    return [PredictionTask(index, tuple(chunks), (0,)) for index, chunks in enumerate(groups)]


def fit_mixture_weights(
    encoding: Encoding, alphabets: dict[str, FloatArray], uris: list[str]
) -> pa.Table:
    """Return the mixture's weights, as `WEIGHT_SCHEMA`, for the melody tables at `uris`."""
    notes, layout = concatenate_melodies([*map(parquet.read_table, uris)], encoding, alphabets)
    model = mixture.MixtureModel(notes.columns, alphabets["symbol"], layout)
    weights = model.fit_weights(slice(0, 0)).to_lists()
    return pa.table([list(weights), list(weights.values())], schema=WEIGHT_SCHEMA)


@dataclass(frozen=True)
class Predictor:
    """Runs prediction tasks."""

    config: Surprisal
    encoding: Encoding
    alphabets: dict[str, FloatArray]
    training_uris: list[str]
    """Melody tables that are never predicted; empty under cross-validation."""
    scored_directory: str
    """Holds one melody table per chunk."""
    output_directory: str
    weights: dict[str, list[float]] | None = None
    """The mixture's weights, unless each fold fits its own."""

    def run_tasks(self, tasks: list[PredictionTask]) -> Iterator[pa.Table]:
        """Write the predictions of `tasks`, and yield their files as `OUTPUT_SCHEMA` rows."""
        for chunk_indices, group in groupby(tasks, lambda task: task.chunk_indices):
            yield from self._run_on_chunks(chunk_indices, list(group))

    def _run_on_chunks(
        self, chunk_indices: tuple[int, ...], tasks: list[PredictionTask]
    ) -> Iterator[pa.Table]:
        names = map(parquet.format_part_name, chunk_indices)
        scored = pa.concat_tables(
            parquet.read_table(f"{self.scored_directory}/{name}") for name in names
        ).sort_by([(name, "ascending") for name in _LEARNING_ORDER])
        tables = [*map(parquet.read_table, self.training_uris), scored]
        notes, layout = concatenate_melodies(tables, self.encoding, self.alphabets)
        model = surprisal_models.create_model(
            self.config, self.encoding.kind, notes, layout, self.weights
        )
        offsets = layout.offsets[-len(scored) - 1 :]
        folds, chunks, first_notes = (
            scored[name].to_numpy() for name in ("fold", "chunk", "first_note")
        )
        del tables, scored, notes
        for task in tasks:
            bounds = np.searchsorted(folds, [*task.folds, task.folds[-1] + 1])
            fold_offsets = np.unique(offsets[bounds]).tolist()  # skips empty folds
            if len(fold_offsets) < 2:
                continue
            columns = self._predict_folds(model, fold_offsets)
            melodies = slice(bounds[0], bounds[-1])
            sizes = np.diff(offsets[bounds[0] : bounds[-1] + 1])
            columns["note_index"] = concatenate_ranges(first_notes[melodies], sizes)
            columns["chunk"] = chunks[melodies].repeat(sizes)
            yield from self._write_predictions(task, pa.table(columns))
            del columns

    def _predict_folds(self, model: surprisal_models.Model, offsets: list[int]) -> dict[str, Any]:
        """Return the result columns for the folds between consecutive note `offsets`."""
        measures = np.empty((len(MEASURES), offsets[-1] - offsets[0]))
        distributions, stop = [], 0
        for fold in map(slice, offsets[:-1], offsets[1:], strict=True):
            for batch in model.predict_notes(fold, self.config.distributions):
                start, stop = stop, stop + batch.measures.shape[1]
                measures[:, start:stop] = batch.measures
                distributions.append(batch.distributions)
        columns: dict[str, Any] = dict(zip(MEASURES, measures, strict=True))
        if self.config.distributions:
            rows = np.vstack(distributions)
            columns["distribution"] = pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])
        return columns

    def _write_predictions(self, task: PredictionTask, rows: pa.Table) -> Iterator[pa.Table]:
        chunks = rows["chunk"].to_numpy()
        order = np.argsort(chunks, kind="stable")
        for indices in np.split(order, np.cumsum(np.bincount(chunks))[:-1]):
            if not len(indices):
                continue
            chunk_index = int(chunks[indices[0]])
            uri = (
                f"{self.output_directory}/{task.task_index}-{parquet.format_part_name(chunk_index)}"
            )
            chunk_rows = rows.drop("chunk").take(indices)
            # These floats hardly compress, and the file is read only once.
            parquet.write_table(
                uri, chunk_rows, use_dictionary=False, compression="none", write_statistics=False
            )
            yield pa.table([[chunk_index], [uri]], schema=OUTPUT_SCHEMA)
