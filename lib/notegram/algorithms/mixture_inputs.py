"""The inputs of the mixture's network: the likeliest candidates, and the state of the melody."""

import math
from typing import NamedTuple

import numpy as np

from notegram.algorithms.jit import compile_inline, compile_kernel
from notegram.algorithms.mixture_history import TICKS_PER_QUARTER, Float32Array, NoteHistory
from notegram.array_types import FloatArray, IntArray

SHORTLIST_SIZE = 10
"""The number of candidates that the network scores."""

_MAX_STEP = 9
_STEP_COUNT = 2 * _MAX_STEP + 1
_RECENT_COUNT = 3
_RESIDUAL_DECAY = 0.92
_PHRASE_WINDOW_SIZE = 32
EXTRA_CANDIDATE_INPUT_COUNT = _STEP_COUNT + 12 + 6
_RECENT_INPUT_COUNT = _STEP_COUNT + 12 + 4
EXTRA_CONTEXT_INPUT_COUNT = _RECENT_COUNT * _RECENT_INPUT_COUNT + 8 + 10
_LOG_TICKS = np.log2(np.arange(16 * TICKS_PER_QUARTER + 1).clip(3) / TICKS_PER_QUARTER)


class Examples(NamedTuple):
    """What the network reads of some notes, and what it should predict."""

    candidates: Float32Array
    """Shape (note_count, shortlist_size, candidate_input_count)."""
    contexts: Float32Array
    """Shape (note_count, context_input_count)."""
    logs: Float32Array
    """Shape (note_count, shortlist_size + 1): the linear model's log-probabilities, ending with
    that of all other pitches."""
    targets: IntArray
    """Shape (note_count,): the note's own column of `logs`."""

    def select_notes(self, indices: slice | IntArray) -> Examples:
        return Examples._make(values[indices] for values in self)


def concatenate_examples(parts: list[Examples]) -> Examples:
    """Return the examples of `parts`, and empty that list as they are copied, to bound memory."""
    count = sum(len(part.targets) for part in parts)
    arrays = [np.empty((count, *values.shape[1:]), values.dtype) for values in parts[0]]
    while parts:
        part = parts.pop()
        stop, count = count, count - len(part.targets)
        for index, values in enumerate(arrays):
            values[count:stop] = part[index]
    return Examples._make(arrays)


@compile_kernel
def fill_examples(
    history: NoteHistory,
    notes: IntArray,
    alphabet: IntArray,
    features: Float32Array,
    logs: FloatArray,
    residuals: Float32Array,
    shortlists: IntArray,
    examples: Examples,
) -> None:
    """Fill `shortlists` and `examples`, which are initially zero.

    Args:
        history: All notes.
        notes: The notes to predict. Successive calls must cover whole melodies, in order.
        alphabet: The candidate pitches.
        features: Shape (feature_count, len(notes), len(alphabet)).
        logs: Shape (len(notes), len(alphabet)): the linear model's log-probabilities.
        residuals: State between calls, shape (feature_count,): the decayed sum of each feature at
            the melody's earlier notes, minus its expectation. It shows which features to trust.
        shortlists: Output, shape (len(notes), shortlist_size): columns of `logs`, likeliest first.
        examples: Output. A context is `residuals`, each feature's expectation, a description of
            the melody, and columns that are left for the caller.
    """
    feature_count, size = len(features), shortlists.shape[1]
    for row, note in enumerate(notes):
        if not history.indices[note]:
            residuals[:] = 0
        context, shortlist = examples.contexts[row], shortlists[row]
        expectations = context[feature_count:]
        _select_likeliest(logs[row], shortlist)
        for feature in range(feature_count):
            context[feature] = residuals[feature]
            residuals[feature] *= np.float32(_RESIDUAL_DECAY)
        phrase_end = _describe_context(history, note, context[2 * feature_count :])
        examples.targets[row], remainder = size, 1.0
        for rank, column in enumerate(shortlist):
            examples.logs[row, rank] = logs[row, column]
            remainder -= math.exp(logs[row, column])
            if column == history.targets[note]:
                examples.targets[row] = rank
        examples.logs[row, size] = math.log(max(remainder, 1e-12))
        for rank, column in enumerate(shortlist):
            inputs = examples.candidates[row, rank]
            for feature in range(feature_count):
                inputs[feature] = features[feature, row, column]
            share = np.float32(math.exp(logs[row, column]) / (1 - remainder))
            is_listed = examples.targets[row] < size
            error = np.float32(((rank == examples.targets[row]) - share) * is_listed)
            for feature in range(feature_count):
                expectations[feature] += share * inputs[feature]
            for feature in range(feature_count):
                residuals[feature] += error * inputs[feature]
            extra = inputs[feature_count:]
            _describe_candidate(history, note, phrase_end, alphabet[column], extra)
            extra[-1], extra[-2] = logs[row, column], share


@compile_inline
def _select_likeliest(logs: FloatArray, shortlist: IntArray) -> None:
    """Fill `shortlist` with the indices of the largest `logs`; the lower index wins a tie."""
    for column in range(len(logs)):
        rank = 0
        for other in range(len(logs)):  # branch-free, so faster than sorting
            rank += (logs[other] > logs[column]) | (
                (logs[other] == logs[column]) & (other < column)
            )
        if rank < len(shortlist):
            shortlist[rank] = column


@compile_inline
def _mark_pitch(pitch: int, step: int, tonic: int, inputs: Float32Array) -> None:
    """Set the indicators of an interval and of a scale degree."""
    inputs[min(max(step, -_MAX_STEP), _MAX_STEP) + _MAX_STEP] = 1
    inputs[_STEP_COUNT + (pitch - tonic) % 12] = 1


@compile_inline
def _describe_candidate(
    history: NoteHistory, note: int, phrase_end: int, pitch: int, inputs: Float32Array
) -> None:
    pitches, count = history.pitches, history.indices[note]
    _mark_pitch(pitch, pitch - pitches[note - 1] if count else 0, history.tonics[note], inputs)
    inputs[-3] = min(max(pitch - 69, -18), 18)
    if count:
        inputs[-4] = pitch == pitches[note - count]
        inputs[-5] = min(max(pitch - pitches[note - count], -18), 18)
        inputs[-6] = phrase_end >= 0 and pitch == pitches[phrase_end]


@compile_inline
def _describe_context(history: NoteHistory, note: int, inputs: Float32Array) -> int:
    """Describe the notes before `note`. Return the last that may have ended a phrase, or -1."""
    pitches, durations, count = history.pitches, history.durations, history.indices[note]
    if not count:
        return -1
    for lag in range(1, min(count, _RECENT_COUNT) + 1):
        earlier, recent = note - lag, inputs[(lag - 1) * _RECENT_INPUT_COUNT :]
        step = pitches[earlier] - pitches[earlier - 1] if lag < count else 0
        _mark_pitch(pitches[earlier], step, history.tonics[note], recent)
        recent[_STEP_COUNT + 12] = _LOG_TICKS[durations[earlier]]
        recent[_STEP_COUNT + 13] = history.next_positions[earlier] == 0
        recent[_STEP_COUNT + 14] = history.next_positions[earlier] % TICKS_PER_QUARTER == 0
        recent[_STEP_COUNT + 15] = lag < count and history.iois[earlier] > durations[earlier - 1]
    last, window_size = note - 1, min(count, _PHRASE_WINDOW_SIZE)
    first = note - window_size
    mean_duration = (history.onsets[last] - history.onsets[first] + durations[last]) / window_size
    phrase_end = last
    while phrase_end >= first and durations[phrase_end] < 1.7 * mean_duration:
        if phrase_end < last and history.iois[phrase_end + 1] > durations[phrase_end] + 1:
            break
        phrase_end -= 1
    state = inputs[_RECENT_COUNT * _RECENT_INPUT_COUNT :]
    position, bar_length = history.next_positions[last], history.bar_lengths[last]
    state[history.bar_indices[last] % 8] = 1
    state[8], state[9] = math.log(min(count, 256)), 1 / count
    state[10] = math.log((durations[last] + 1) / (mean_duration + 1))
    state[11], state[12] = math.log(note - phrase_end), phrase_end == last
    state[13] = position / max(bar_length, position, 1)
    state[14], state[15] = 2 * position == bar_length, bar_length % 9 == 0
    state[16] = position % (TICKS_PER_QUARTER // 2) == 0
    state[17] = bar_length > 0 and position + durations[last] >= bar_length
    return phrase_end if phrase_end >= first else -1
