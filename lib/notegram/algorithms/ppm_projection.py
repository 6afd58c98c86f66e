"""Mapping the prediction of a source viewpoint, such as `interval+duration`, back to pitches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from notegram.array_types import BoolArray, FloatArray, IntArray


class Derivation(NamedTuple):
    """The values that a viewpoint derives from one attribute, such as intervals from pitch.

    A case is a distinct situation before a note, such as one previous pitch.
    """

    values: IntArray
    """Shape (case_count, candidate_count): an ID of the value that each candidate would give."""
    cases: IntArray
    """Shape (note_count,), for the notes at which the viewpoint is defined."""
    observed: IntArray
    """Shape (note_count,): the ID of the value that each of those notes has."""


class _Factor:
    """A `Derivation` with its values numbered among those that occur."""

    def __init__(self, derivation: Derivation) -> None:
        values, self.cases = derivation.values, derivation.cases
        distinct, self.note_values = np.unique(derivation.observed, return_inverse=True)
        self.value_count = len(distinct)
        is_observed = np.isin(values, distinct)
        self.values = np.where(is_observed, np.searchsorted(distinct, values), self.value_count)
        keys = values + np.arange(len(values))[:, None] * (values.max(initial=0) + 1)
        _, key_indices, key_counts = np.unique(keys, return_inverse=True, return_counts=True)
        self.multiplicities = key_counts[key_indices]
        """The number of candidates that give the same value in the same case."""
        self.sizes = np.rint((1 / self.multiplicities).sum(axis=1)).astype(np.int64)
        """The number of distinct values in each case."""

    def mark_values(self, notes: slice) -> BoolArray:
        """Return which values some candidate gives, shape (len(notes), value_count + 1)."""
        values = self.values[self.cases[notes]]
        is_possible = np.zeros((len(values), self.value_count + 1), np.bool_)
        np.put_along_axis(is_possible, values, True, axis=1)
        return is_possible


class Projection:
    """The symbols of a source viewpoint, and their relation to the candidate pitches.

    Args:
        is_defined: Shape (all notes,): where the viewpoint has a symbol.
        derivations: One per attribute that the viewpoint depends on, beginning with pitch.
    """

    def __init__(self, is_defined: BoolArray, derivations: Sequence[Derivation]) -> None:
        self.is_defined = is_defined
        self._factors = [_Factor(derivation) for derivation in derivations]
        self.symbols = self._factors[0].note_values
        """One per defined note, numbered so that symbols with one pitch value are adjacent."""
        for factor in self._factors[1:]:
            keys = self.symbols * factor.value_count + factor.note_values
            self.symbols = np.unique(keys, return_inverse=True)[1]
        examples = np.unique(self.symbols, return_index=True)[1]
        self.symbol_count = len(examples)
        self._symbol_values = [factor.note_values[examples] for factor in self._factors]
        self._run_starts = np.flatnonzero(np.diff(self._symbol_values[0], prepend=-1))

    def get_alphabets(self, notes: slice) -> tuple[BoolArray, IntArray]:
        """Return `is_possible` and `alphabet_sizes` for `predict_positions` at defined `notes`."""
        note_count = notes.stop - notes.start
        is_possible = np.ones((note_count, self.symbol_count + 1), np.bool_)
        is_possible[:, -1] = False
        sizes = np.ones(note_count, np.int64)
        for factor, symbol_values in zip(self._factors, self._symbol_values, strict=True):
            is_possible[:, :-1] &= factor.mark_values(notes).take(symbol_values, axis=1)
            sizes *= factor.sizes[factor.cases[notes]]
        return is_possible, sizes

    def project_probabilities(
        self, notes: slice, probabilities: FloatArray, unseen: FloatArray, sizes: IntArray
    ) -> FloatArray:
        """Return the probability of each pitch, shape (2, len(notes), pitch_count).

        Args:
            notes: A range of the defined notes.
            probabilities: Shape (2, len(notes), symbol_count), from `predict_positions`.
            unseen: Shape (2, len(notes)), its return value.
            sizes: The alphabet sizes from `get_alphabets`.
        """
        pitch = self._factors[0]
        cases = pitch.cases[notes]
        masses = np.zeros((2, len(cases), pitch.value_count + 1))
        # Impossible symbols hold exactly `unseen`, so they drop out of the sum.
        masses[..., :-1] = np.add.reduceat(probabilities - unseen[..., None], self._run_starts, 2)
        masses += (unseen * (sizes // pitch.sizes[cases]))[..., None]
        indices = pitch.values[cases] + np.arange(len(cases))[:, None] * masses.shape[2]
        return masses.reshape(2, -1).take(indices, axis=1) / pitch.multiplicities[cases]
