"""A mixture that predicts pitch: a softmax over each candidate's weighted features.

A linear model scores every candidate, and a small network corrects the scores of the likeliest.
"""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from notegram.algorithms import mixture_network
from notegram.algorithms.context_tree import MelodyLayout
from notegram.algorithms.jit import compile_kernel
from notegram.algorithms.mixture_features import FeatureExtractor
from notegram.algorithms.mixture_history import Float32Array, NoteHistory
from notegram.algorithms.mixture_inputs import (
    SHORTLIST_SIZE,
    Examples,
    concatenate_examples,
    fill_examples,
)
from notegram.algorithms.mixture_network import CANDIDATE_INPUT_COUNT, CONTEXT_INPUT_COUNT, Weights
from notegram.algorithms.ppm import MEASURES, NO_DISTRIBUTIONS, Predictions
from notegram.algorithms.ragged import concatenate_ranges
from notegram.array_types import FloatArray, IntArray
from notegram.errors import NotegramError

WEIGHTS_PATH = Path(__file__).with_name("mixture_weights.json")
MIN_FITTING_NOTE_COUNT = 20_000
"""A smaller training set uses the shipped weights."""

_MIN_LINE_STRIDE = 10  # a sample is this many times smaller than the pool that predicts it
_SAMPLE_COUNT = 4
_MAX_SAMPLE_NOTE_COUNT = 4000
_EPOCH_COUNT = 2
_LEARNING_RATE = 1e-3


@cache
def load_shipped_weights() -> Weights:
    """Return the weights that `bench/mixture.py` fitted."""
    return Weights.from_lists(json.loads(WEIGHTS_PATH.read_bytes()))


class MixtureModel:
    """Predicts any range of lines from all the other melodies.

    Args:
        columns: Each note's MIDI number as `symbol`, and the attributes of a score.
        alphabet: The candidate pitches, in ascending order.
        layout: The melodies, none of which is empty.
        weights: Fixed weights. By default they are fitted for each range, on the other melodies.
    """

    def __init__(
        self,
        columns: dict[str, FloatArray],
        alphabet: FloatArray,
        layout: MelodyLayout,
        weights: Weights | None = None,
    ) -> None:
        if alphabet[0] < 0 or alphabet[-1] > 127:
            raise NotegramError("--model mixture requires MIDI numbers from 0 to 127")
        self._alphabet, self._weights = alphabet.astype(np.int64), weights
        self._history = NoteHistory.from_columns(columns, layout.offsets, alphabet)
        self._line_offsets = layout.offsets[np.append(True, layout.ends_line)]
        self._weights_by_pool: dict[range, Weights] = {}
        self.extractor = FeatureExtractor(self._history, layout, self._alphabet)

    def predict_notes(
        self, notes: slice, keep_distributions: bool = False
    ) -> Iterator[Predictions]:
        """Yield the predictions for `notes`, which are whole lines, in batches.

        The iterator must be exhausted, which restores the long-term counts.
        """
        weights = self._weights or self.fit_weights(notes)
        with self.extractor.hold_out(notes):
            batches = self._iterate_examples(np.arange(notes.start, notes.stop), weights.linear)
            for batch, scores, shortlists, examples in batches:
                mixture_network.standardize_inputs(weights, examples)
                corrections = mixture_network.compute_corrections(weights, examples)
                rows = np.arange(len(batch))
                scores[rows[:, None], shortlists] += corrections
                logs = normalize_scores(scores)
                distributions = np.exp(logs)
                measures = np.full((len(MEASURES), len(batch)), np.nan)
                measures[0] = 0.0 - logs[rows, self._history.targets[batch]]
                measures[1] = 0.0 - np.sum(distributions * logs, axis=1)
                yield Predictions(
                    measures / np.log(2), distributions if keep_distributions else NO_DISTRIBUTIONS
                )

    def fit_weights(self, scored: slice) -> Weights:
        """Return the shipped weights, adapted to lines outside `scored`."""
        if len(self._history.pitches) - (scored.stop - scored.start) < MIN_FITTING_NOTE_COUNT:
            return load_shipped_weights()
        if (pool := self._select_pool(scored)) not in self._weights_by_pool:
            self._weights_by_pool[pool] = self._adapt_weights(pool)
        return self._weights_by_pool[pool]

    def collect_examples(self, notes: IntArray, linear: Float32Array, max_count: int) -> Examples:
        """Return the network's inputs for the first `max_count` of `notes`, which are whole lines.

        `linear` are the weights of the features. The notes are held out meanwhile.
        """
        parts, count = [], 0
        with self.extractor.hold_out(notes):
            for batch, _, _, examples in self._iterate_examples(notes, linear):
                if count < max_count:
                    parts.append(examples.select_notes(slice(max_count - count)))
                    count += len(batch)
        return concatenate_examples(parts)

    def _select_pool(self, scored: slice) -> range:
        """Return the lines to adapt on: if possible a half that other folds share."""
        first, stop = np.searchsorted(self._line_offsets, [scored.start, scored.stop]).tolist()
        line_count = len(self._line_offsets) - 1
        if first < stop <= line_count // 2:
            stop = line_count // 2
        elif line_count // 2 <= first < stop:
            first = line_count // 2
        return max(range(first), range(stop, line_count), key=len)

    def _adapt_weights(self, pool: range) -> Weights:
        """Train on samples of the lines in `pool`, each predicted from the rest of `pool` alone."""
        weights = load_shipped_weights()
        if not (samples := self._sample_lines(pool)):
            return weights
        start, stop = self._line_offsets[[pool.start, pool.stop]]
        with self.extractor.hold_out(slice(start)), self.extractor.hold_out(slice(stop, None)):
            parts = [
                self.collect_examples(sample, weights.linear, 2 * _MAX_SAMPLE_NOTE_COUNT)
                for sample in samples
            ]
        examples = concatenate_examples(parts)
        mixture_network.standardize_inputs(weights, examples)
        return mixture_network.train_network(weights, examples, _EPOCH_COUNT, _LEARNING_RATE)

    def _iterate_examples(
        self, notes: IntArray, linear: Float32Array
    ) -> Iterator[tuple[IntArray, FloatArray, IntArray, Examples]]:
        """Yield batches of `notes` with their linear log-probabilities, shortlists and examples."""
        size, residuals = min(SHORTLIST_SIZE, len(self._alphabet)), np.zeros_like(linear)
        for batch, features, confidences in self.extractor.iterate_batches(notes):
            logs = normalize_scores(score_candidates(features, linear))
            shortlists = np.empty((len(batch), size), np.int64)
            examples = Examples(
                np.zeros((len(batch), size, CANDIDATE_INPUT_COUNT), np.float32),
                np.zeros((len(batch), CONTEXT_INPUT_COUNT), np.float32),
                np.zeros((len(batch), size + 1), np.float32),
                np.zeros(len(batch), np.int64),
            )
            fill_examples(
                *(self._history, batch, self._alphabet, features, logs),
                *(residuals, shortlists, examples),
            )
            examples.contexts[:, -len(confidences) :] = confidences.T
            yield batch, logs, shortlists, examples

    def _sample_lines(self, pool: range) -> list[IntArray]:
        """Return the notes of disjoint samples of evenly spaced lines in `pool`.

        Lines with a copy are skipped, because cross-validation never predicts a work from a copy.
        """
        starts, sizes = self._line_offsets[:-1], np.diff(self._line_offsets)
        pitches, indices = self._history.pitches, self._history.indices
        steps = np.diff(pitches, prepend=0) * (indices > 0)
        checksums = np.add.reduceat((steps * 1009 + indices + 1) ** 3, starts)
        _, first_indices, counts = np.unique(checksums[pool], return_index=True, return_counts=True)
        lines = pool.start + np.sort(first_indices[counts == 1])
        stride = max(sizes[lines].sum() // _MAX_SAMPLE_NOTE_COUNT, _MIN_LINE_STRIDE)
        samples = (lines[index::stride] for index in range(min(_SAMPLE_COUNT, len(lines))))
        return [concatenate_ranges(starts[sample], sizes[sample]) for sample in samples]


@compile_kernel
def score_candidates(features: Float32Array, weights: Float32Array) -> FloatArray:
    """Return the weighted sum over the first axis of `features`, in a fixed order."""
    scores = np.zeros(features[0].size, np.float32)
    for index, weight in enumerate(weights):
        values = features[index].ravel()
        for cell in range(len(scores)):
            scores[cell] += weight * values[cell]
    return scores.astype(np.float64).reshape(features.shape[1:])


def normalize_scores(scores: FloatArray) -> FloatArray:
    """Return the log-softmax of each row of `scores`."""
    scores = scores - scores.max(axis=1, keepdims=True)
    return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))
