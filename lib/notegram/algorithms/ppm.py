"""IDyOM's model: long-term and short-term PPM stores for each viewpoint, and their combination."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from notegram.algorithms import context_tree, ppm_smoothing
from notegram.algorithms.context_tree import MelodyLayout
from notegram.algorithms.ppm_math import compute_exponentials, compute_logs
from notegram.algorithms.ppm_projection import Projection
from notegram.algorithms.ppm_smoothing import StoreSettings
from notegram.algorithms.ppm_sparse import MIN_WEIGHT, compute_sparse_measures
from notegram.algorithms.ragged import get_offsets
from notegram.array_types import BoolArray, FloatArray, IntArray
from notegram.errors import NotegramError

MEASURES = ["ic", "entropy", "ic_ltm", "entropy_ltm", "ic_stm", "entropy_stm"]
MAX_FOLLOWERS_PER_NOTE = 5000
"""The limit on the mean number of counts that one viewpoint reads to predict a note."""
NO_DISTRIBUTIONS = np.empty((0, 0))

_COMBINED, _LONG_TERM, _SHORT_TERM = range(3)
_OUTPUT_BY_STORES = {"ltm": _LONG_TERM, "stm": _SHORT_TERM, "both": _COMBINED}
_MAX_DENSE_ALPHABET_SIZE = 256
_PROBABILITY_BATCH_SIZE = 1 << 15  # fits the CPU cache
_MIN_NOTE_BATCH_SIZE = 64


def learns_scored_notes(stores: str | None) -> bool:
    """Whether the long-term store also learns the scored notes, for a value of `--stores`."""
    return stores is not None and stores.endswith("+")


@dataclass(frozen=True)
class PpmSettings:
    """One configuration of the model."""

    long_term: StoreSettings
    short_term: StoreSettings
    stores: str = "both"
    """`stm`, `ltm` or `both`. After `+`, the long-term store also learns the scored notes."""
    store_bias: float = 7
    viewpoint_bias: float = 2

    @property
    def learns(self) -> bool:
        return learns_scored_notes(self.stores)


class Predictions(NamedTuple):
    """The results for consecutive notes."""

    measures: FloatArray
    """Shape (6, note_count): `MEASURES` in bits, or NaN for those that the model lacks."""
    distributions: FloatArray = NO_DISTRIBUTIONS
    """Shape (note_count, alphabet_size), if they were requested."""


class _Source:
    """The stores of one viewpoint, which start with every melody in the long-term store."""

    def __init__(
        self,
        targets: IntArray,
        alphabet_size: int,
        projection: Projection | None,
        layout: MelodyLayout,
        settings: PpmSettings,
    ) -> None:
        self._projection, self._settings = projection, settings
        self._stores = settings.long_term, settings.short_term
        self._melody_offsets = layout.offsets
        if projection:
            self._defined_offsets = get_offsets(projection.is_defined)
            layout = layout._replace(offsets=self._defined_offsets[layout.offsets])
        max_length = max(store.max_context_length for store in self._stores)
        symbols = projection.symbols if projection else targets
        symbol_count = projection.symbol_count if projection else alphabet_size
        self.tree = context_tree.build_context_tree(symbols, symbol_count, layout, max_length)
        self._workspace = ppm_smoothing.create_workspace(self.tree)
        self._visited_edge_count = context_tree.count_visited_edges(self.tree)
        self._alphabet = (
            (np.arange(symbol_count + 1) < symbol_count)[None],
            np.full(1, symbol_count),
        )

    def check_cost(self, is_dense: bool) -> None:
        """Raise if predicting would exceed `MAX_FOLLOWERS_PER_NOTE`."""
        follower_count = self._visited_edge_count // len(self.tree.symbols)
        follower_count += self.tree.symbol_count * is_dense
        if follower_count > MAX_FOLLOWERS_PER_NOTE:
            raise NotegramError(
                f"with {self.tree.symbol_count:,} distinct symbols, each prediction would read "
                f"{follower_count:,} counts, above the limit of {MAX_FOLLOWERS_PER_NOTE:,}; "
                "choose a --viewpoint with fewer values"
            )

    def get_positions(self, notes: slice) -> slice:
        """Return the tree positions of `notes`, with the end markers that follow them."""
        bounds = np.array([notes.start, notes.stop])
        melody_indices = np.searchsorted(self._melody_offsets, bounds, side="right") - 1
        bounds = self._defined_offsets[bounds] if self._projection else bounds
        return slice(*(bounds + melody_indices).tolist())

    def update_long_term(self, notes: slice, change: int) -> None:
        positions = self.get_positions(notes)
        context_tree.update_long_term(self.tree, positions.start, positions.stop, change)
        self._workspace.visits[:] = -1

    def compute_sparse_measures(self, notes: slice) -> FloatArray:
        learns, bias = self._settings.learns, float(self._settings.store_bias)
        positions = self.get_positions(notes)
        return compute_sparse_measures(
            self.tree, self._stores, learns, bias, positions, self._workspace
        )

    def predict_notes(self, notes: slice, output: FloatArray) -> None:
        """Fill `output`, shape (2, len(notes), target_count); it is uniform where undefined."""
        if not self._projection:
            output[:] = 0
            self._predict_symbols(notes, *self._alphabet, output)
            return
        defined = slice(*self._defined_offsets[[notes.start, notes.stop]].tolist())
        is_possible, sizes = self._projection.get_alphabets(defined)
        probabilities = np.zeros((2, len(sizes), self.tree.symbol_count))
        unseen = self._predict_symbols(notes, is_possible, sizes, probabilities)
        is_defined = self._projection.is_defined[notes]
        output[:, ~is_defined] = 1 / output.shape[2]
        if len(sizes):
            projected = self._projection.project_probabilities(
                defined, probabilities, unseen, sizes
            )
            output[:, is_defined] = projected

    def get_defined_mask(self, notes: slice) -> BoolArray | bool:
        return self._projection.is_defined[notes] if self._projection else True

    def _predict_symbols(
        self, notes: slice, is_possible: BoolArray, sizes: IntArray, output: FloatArray
    ) -> FloatArray:
        positions = self.get_positions(notes)
        return ppm_smoothing.predict_positions(
            *(self.tree, self._stores, self._settings.learns, positions.start, positions.stop),
            *(is_possible, sizes, self._workspace, output),
        )


class PpmModel:
    """Predicts any range of lines from all the other melodies.

    Args:
        targets: Shape (note_count,): each note's index in the alphabet.
        alphabet_size: The number of symbols that a prediction ranges over.
        layout: The melodies, none of which is empty.
        settings: The configuration.
        projections: The source viewpoints. None stands for `targets` themselves.
    """

    def __init__(
        self,
        targets: IntArray,
        alphabet_size: int,
        layout: MelodyLayout,
        settings: PpmSettings,
        projections: Sequence[Projection | None] = (None,),
    ) -> None:
        self._targets, self._settings = targets, settings
        self._alphabet_size = alphabet_size
        self._sources = [
            _Source(targets, alphabet_size, source, layout, settings) for source in projections
        ]
        for source in self._sources:
            source.update_long_term(slice(0, len(targets)), 1)
        # At order bound 0, update exclusion switches between two sets of order-0 counts.
        self._can_be_sparse = list(projections) == [None] and not any(
            store.order_bound == 0 and store.update_exclusion
            for store in (settings.long_term, settings.short_term)
        )

    def predict_notes(
        self, notes: slice, keep_distributions: bool = False
    ) -> Iterator[Predictions]:
        """Yield the predictions for `notes`, which are whole lines, in batches.

        The iterator must be exhausted, which restores the long-term counts.
        """
        is_sparse = self._can_be_sparse and not keep_distributions
        is_sparse &= self._alphabet_size > _MAX_DENSE_ALPHABET_SIZE
        for source in self._sources:
            source.check_cost(is_dense=not is_sparse)
            source.update_long_term(notes, -1)
        if is_sparse:
            measures = self._sources[0].compute_sparse_measures(notes)
            yield Predictions(self._select_measures(measures))
        else:
            width = max(
                self._alphabet_size, *(source.tree.symbol_count for source in self._sources)
            )
            batch_size = max(_PROBABILITY_BATCH_SIZE // width, _MIN_NOTE_BATCH_SIZE)
            for start in range(notes.start, notes.stop, batch_size):
                batch = slice(start, min(start + batch_size, notes.stop))
                yield self._predict_batch(batch, keep_distributions)
        if not self._settings.learns:
            for source in self._sources:
                source.update_long_term(notes, 1)

    @property
    def _output(self) -> int:
        return _OUTPUT_BY_STORES[self._settings.stores.rstrip("+")]

    def _select_measures(self, measures: FloatArray) -> FloatArray:
        """Convert `measures`, shape (3, 2, note_count) in nats, to `Predictions.measures`."""
        measures[_COMBINED] = measures[self._output]
        measures /= np.log(2)
        return measures.reshape(len(MEASURES), -1)

    def _predict_batch(self, notes: slice, keep_distributions: bool) -> Predictions:
        targets = self._targets[notes]
        logs = np.empty((3, len(targets), self._alphabet_size))
        entropies = np.empty(logs.shape[:2])
        probabilities = np.empty((len(self._sources), 2, *logs.shape[1:]))
        for source, output in zip(self._sources, probabilities, strict=True):
            source.predict_notes(notes, output)
        if len(self._sources) == 1:
            compute_logs(probabilities[0], logs[_LONG_TERM:])
            entropies[_LONG_TERM:] = _compute_entropies(probabilities[0], logs[_LONG_TERM:])
        else:
            compute_logs(probabilities, source_logs := np.empty_like(probabilities))
            weights = self._weigh_sources(notes, _compute_entropies(probabilities, source_logs))
            for store in range(2):
                entropies[_LONG_TERM + store] = _combine_logs(
                    source_logs[:, store], weights[:, store], logs[_LONG_TERM + store]
                )
        # Weighting each store by the other's entropy equals weighting it by its own inverse.
        weights = np.abs(entropies[[_SHORT_TERM, _LONG_TERM]]) ** self._settings.store_bias
        weights = np.maximum(weights, MIN_WEIGHT)
        entropies[_COMBINED] = _combine_logs(logs[_LONG_TERM:], weights, logs[_COMBINED])
        measures = np.stack([0.0 - logs[:, np.arange(len(targets)), targets], entropies], axis=1)
        distributions = np.exp(logs[self._output]) if keep_distributions else NO_DISTRIBUTIONS
        return Predictions(self._select_measures(measures), distributions)

    def _weigh_sources(self, notes: slice, entropies: FloatArray) -> FloatArray:
        """Return weights for `entropies`, shape (source_count, 2, len(notes))."""
        entropies = np.maximum(entropies, MIN_WEIGHT)
        weights = (entropies.min(axis=0) / entropies) ** self._settings.viewpoint_bias
        for source, source_weights in zip(self._sources, weights, strict=True):
            source_weights *= source.get_defined_mask(notes)
        return np.maximum(weights, MIN_WEIGHT)  # if all abstain, their uniform rows are averaged


def _compute_entropies(probabilities: FloatArray, logs: FloatArray) -> FloatArray:
    return 0.0 - np.einsum("...s,...s->...", probabilities, logs)


def _combine_logs(logs: FloatArray, weights: FloatArray, output: FloatArray) -> FloatArray:
    """Write the log of the normalised geometric mean to `output`, and return its entropies.

    `logs` has shape (model_count, note_count, alphabet_size), and `weights` its first two axes.
    """
    np.einsum("mn,mns->ns", weights / weights.sum(axis=0), logs, out=output)
    masses = compute_exponentials(output)
    totals = np.einsum("ns->n", masses)
    output -= np.log(totals)[:, None]
    return _compute_entropies(masses, output) / totals
