"""All features of the mixture, for every candidate pitch of a batch of notes."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from notegram.algorithms import mixture_form, mixture_variants, mixture_votes
from notegram.algorithms.context_tree import MelodyLayout
from notegram.algorithms.mixture_experts import EXPERTS, Expert
from notegram.algorithms.mixture_history import Float32Array, NoteHistory
from notegram.algorithms.ragged import get_parent_indices
from notegram.array_types import FloatArray, IntArray

_EXPERT_FEATURE_NAMES = [f"{item.name} {order}" for item in EXPERTS for order in ("full", "low")]
FEATURE_NAMES = [
    *_EXPERT_FEATURE_NAMES,
    *mixture_form.FEATURE_NAMES,
    *mixture_votes.FEATURE_NAMES,
    *mixture_variants.FEATURE_NAMES,
]
CONFIDENCE_COUNT = len(_EXPERT_FEATURE_NAMES)
_NOTE_BATCH_SIZE = 128


class FeatureExtractor:
    """Computes features from the melodies of `history`, except those that are held out."""

    def __init__(self, history: NoteHistory, layout: MelodyLayout, alphabet: IntArray) -> None:
        self._history, self._alphabet = history, alphabet
        self._positions = np.arange(layout.offsets[-1]) + get_parent_indices(layout.offsets)
        descriptions = history.describe_notes()
        self._experts = [Expert(item, history, descriptions, layout, alphabet) for item in EXPERTS]
        del descriptions
        self._variants = mixture_variants.VariantIndex(history)
        self._is_training = np.zeros(len(self._positions), np.bool_)
        self._update_long_term(slice(None), 1)

    @contextmanager
    def hold_out(self, notes: slice | IntArray) -> Iterator[None]:
        """Remove `notes`, which are whole lines, from the training set for a while."""
        self._update_long_term(notes, -1)
        try:
            yield
        finally:
            self._update_long_term(notes, 1)

    def iterate_batches(
        self, notes: IntArray
    ) -> Iterator[tuple[IntArray, Float32Array, Float32Array]]:
        """Yield batches of `notes`, which are whole lines and held out, with two arrays.

        The features have shape (len(FEATURE_NAMES), len(batch), len(alphabet)), and the next batch
        overwrites them. The confidences have shape (CONFIDENCE_COUNT, len(batch)).
        """
        self._variants.select_training_notes(self._is_training)
        similarities = np.zeros(mixture_votes.SIMILARITY_SHAPE)
        buffer = np.empty(len(FEATURE_NAMES) * _NOTE_BATCH_SIZE * len(self._alphabet), np.float32)
        for start in range(0, len(notes), _NOTE_BATCH_SIZE):
            batch = notes[start : start + _NOTE_BATCH_SIZE]
            shape = len(FEATURE_NAMES), len(batch), len(self._alphabet)
            features = buffer[: np.prod(shape)].reshape(shape)
            yield batch, features, self._fill_features(batch, similarities, features)

    def _fill_features(
        self, notes: IntArray, similarities: FloatArray, output: Float32Array
    ) -> Float32Array:
        """Fill `output`, and return the confidences."""
        confidences = np.empty((CONFIDENCE_COUNT, len(notes)), np.float32)
        sizes = CONFIDENCE_COUNT, len(mixture_form.FEATURE_NAMES), len(mixture_votes.FEATURE_NAMES)
        _, form, votes, variants = np.split(output, np.cumsum(sizes))
        positions = self._positions[notes]
        for index, expert in enumerate(self._experts):
            rows = slice(2 * index, 2 * index + 2)
            expert.fill_features(notes, positions, output[rows], confidences[rows])
        form[:] = 0
        mixture_form.fill_form_features(self._history, notes, self._alphabet, form)
        mixture_votes.fill_vote_features(self._history, notes, self._alphabet, similarities, votes)
        self._variants.fill_features(notes, self._alphabet, variants)
        for values in (votes[len(votes) // 2 :], variants[len(variants) // 2 :]):
            np.log(values, out=values)
        return confidences

    def _update_long_term(self, notes: slice | IntArray, change: int) -> None:
        self._is_training[notes] = change > 0
        for expert in self._experts:
            expert.update_long_term(self._positions[notes], change)
