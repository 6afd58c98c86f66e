"""The mixture's fuzzy matching: earlier notes vote by how similar their past is to the present."""

import math

import numpy as np

from notegram.algorithms.jit import compile_inline, compile_kernel
from notegram.algorithms.mixture_form import WINDOW_SIZE, is_near_step
from notegram.algorithms.mixture_history import Float32Array, NoteHistory
from notegram.array_types import FloatArray, IntArray

_VOTE_NAMES = "pitch", "second pitch", "interval", "near interval"
FEATURE_NAMES = [f"vote {name} {form}" for form in ("share", "log") for name in _VOTE_NAMES]

_DECAYS = 0.7, 0.92
_MATCH_COUNT = 3  # in pitch, in interval and in duration
_DECAYED_COUNT = len(_DECAYS) * _MATCH_COUNT
SIMILARITY_SHAPE = WINDOW_SIZE + 1, _DECAYED_COUNT + 7
# A row per vote: the log of its weight is linear in the columns that `_update_similarity` writes.
# They were tuned on the collections that the shipped weights are fitted on.
_COEFFICIENTS = np.array(
    [
        [0.41, -0.16, 0.44, 0.27, 0.22, -0.04, 1.63, 1.82, 1.16, 0.79, 0.89, 0.10, -7.03],
        [0.30, -0.10, 0.44, 0.07, 0.20, -0.04, 1.08, 0.62, 1.16, 0.62, -0.17, -0.40, -4.72],
        [0.81, 1.83, 1.49, -0.29, 0.13, 0.05, 0.97, 0.61, 0.96, 0.69, 2.77, 0.42, -10.82],
        [-0.14, 1.20, 1.36, 0.26, 0.03, 0.10, -0.15, 1.22, 0.56, 0.16, 1.66, -0.56, -6.27],
    ]
)
_LOG_LAGS = np.log(np.arange(WINDOW_SIZE + 1).clip(1))
_PITCH_OFFSET = 129  # a transposed step may leave the MIDI range


@compile_kernel
def fill_vote_features(
    history: NoteHistory,
    notes: IntArray,
    alphabet: IntArray,
    similarities: FloatArray,
    output: Float32Array,
) -> None:
    """Write each candidate's share of the votes, and its votes plus one, to `output`.

    Args:
        history: All notes.
        notes: The notes to predict. Successive calls must cover whole melodies, in order.
        alphabet: The candidate pitches, between 0 and 127.
        similarities: State between calls, of `SIMILARITY_SHAPE`: one row per lag.
        output: Shape (len(FEATURE_NAMES), len(notes), len(alphabet)). The caller takes the
            logarithm of its second half.
    """
    pitches, vote_count = history.pitches, len(_VOTE_NAMES)
    votes = np.zeros((vote_count, 3 * _PITCH_OFFSET))
    weights, totals = np.empty(vote_count), np.empty(vote_count)
    for row, note in enumerate(notes):
        for vote in range(vote_count):
            totals[vote] = 1.0  # an abstention, so that a poor best match gets a small share
            for pitch in alphabet:
                votes[vote, pitch + _PITCH_OFFSET] = 0.0
        elapsed = 0
        for lag in range(1, min(history.indices[note] - 1, WINDOW_SIZE) + 1):
            elapsed += history.iois[note - lag]
            _update_similarity(history, note - 1, lag, elapsed, similarities)
            for vote in range(vote_count):
                exponent = 0.0
                for column in range(_COEFFICIENTS.shape[1]):
                    exponent += _COEFFICIENTS[vote, column] * similarities[lag, column]
                weights[vote] = math.exp(exponent)
                totals[vote] += weights[vote]
            pitch, step = pitches[note - lag], pitches[note - lag] - pitches[note - lag - 1]
            origin = pitches[note - 1] + _PITCH_OFFSET
            votes[0, pitch + _PITCH_OFFSET] += weights[0]
            votes[1, pitch + _PITCH_OFFSET] += weights[1]
            votes[2, origin + step] += weights[2]
            for near_step in range(step - 1, step + 2):
                votes[3, origin + near_step] += weights[3] * is_near_step(near_step, step)
        for vote in range(vote_count):
            for column, pitch in enumerate(alphabet):
                output[vote, row, column] = votes[vote, pitch + _PITCH_OFFSET] / totals[vote]
                output[vote_count + vote, row, column] = votes[vote, pitch + _PITCH_OFFSET] + 1


@compile_inline
def _update_similarity(
    history: NoteHistory, last: int, lag: int, elapsed: int, similarities: FloatArray
) -> None:
    """Compare the note `last` with the one that is `lag` notes and `elapsed` ticks earlier."""
    pitches, earlier = history.pitches, last - lag
    has_past = history.indices[earlier] > 0
    matches = (
        pitches[last] == pitches[earlier],
        has_past
        & is_near_step(pitches[last] - pitches[last - 1], pitches[earlier] - pitches[earlier - 1]),
        history.durations[last] == history.durations[earlier],
    )
    for index in range(_DECAYED_COUNT):
        decay = _DECAYS[index // _MATCH_COUNT] * has_past
        similarities[lag, index] = decay * similarities[lag, index] + matches[index % _MATCH_COUNT]
    is_aligned = history.next_positions[last] == history.next_positions[earlier]
    bar_count = int(elapsed / max(history.bar_lengths[last], 1) + 0.5)
    similarities[lag, _DECAYED_COUNT] = matches[0]
    similarities[lag, _DECAYED_COUNT + 1] = is_aligned
    similarities[lag, _DECAYED_COUNT + 2] = is_aligned & (bar_count % 2 == 0)
    similarities[lag, _DECAYED_COUNT + 3] = is_aligned & (bar_count % 4 == 0)
    similarities[lag, _DECAYED_COUNT + 4] = history.indices[earlier] < 4
    similarities[lag, _DECAYED_COUNT + 5] = _LOG_LAGS[lag]
    similarities[lag, _DECAYED_COUNT + 6] = 1.0
