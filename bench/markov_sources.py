"""Seeded corpora from Markov sources, with the loops and copies that bias the paper's measure."""

import numpy as np
import pyarrow as pa

from notegram.array_types import FloatArray, IntArray

PITCH_COUNT = 12
_EDIT_RATE = 0.02


def draw_transitions(rng: np.random.Generator, order: int) -> FloatArray:
    """Return the transition probabilities of a source of `order`, one axis per symbol."""
    return rng.dirichlet(np.full(PITCH_COUNT, 0.5), (PITCH_COUNT,) * order)


def sample_phrases(
    rng: np.random.Generator, transitions: FloatArray, phrase_count: int, length: int
) -> IntArray:
    """Sample MIDI pitches in one octave from `transitions`, shape (`phrase_count`, `length`)."""
    order, thresholds = transitions.ndim - 1, transitions.cumsum(axis=-1)[..., :-1]
    symbols = rng.integers(PITCH_COUNT, size=(phrase_count, order + length))
    for index in range(order, order + length):
        contexts = tuple(symbols[:, index - order : index].T)
        symbols[:, index] = (rng.random((phrase_count, 1)) > thresholds[contexts]).sum(axis=1)
    return 60 + symbols[:, order:]


def add_edited_copies(
    rng: np.random.Generator, phrases: IntArray, loop_count: int
) -> tuple[IntArray, IntArray]:
    """Loop `phrases`, and add two edited, transposed copies of every second one.

    Returns:
        The pitches, shape (works, notes), and each work's transposition in semitones.
    """
    originals = np.tile(phrases, loop_count)
    copies = originals[::2].repeat(2, axis=0)
    is_edited = rng.random(copies.shape) < _EDIT_RATE
    copies[is_edited] = 60 + rng.integers(PITCH_COUNT, size=is_edited.sum())
    shifts = np.append(np.zeros(len(originals), int), rng.integers(1, 12, len(copies)))
    return np.vstack([originals, copies]) + shifts[:, None], shifts


def build_note_table(
    pitches: IntArray, transpositions: IntArray | int = 0, **work_columns: IntArray
) -> pa.Table:
    """Return `pitches` (works, notes) as quarter notes in C major plus `transpositions`."""
    work_count, length = pitches.shape
    tonics = np.array(["C", "Db", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B"])
    work_columns |= {
        "work": np.arange(work_count),
        "tonic": tonics[np.broadcast_to(transpositions, work_count)],
        "mode": np.full(work_count, "major"),
    }
    columns = {name: values.repeat(length) for name, values in work_columns.items()}
    onsets = np.tile(np.arange(length), work_count)
    return pa.table(
        columns | {"onset": onsets, "duration": np.ones_like(onsets), "midi": pitches.ravel()}
    )
