"""The mixture's features of range, motion, key and repetition within a melody."""

import numpy as np

from notegram.algorithms.jit import compile_inline, compile_kernel
from notegram.algorithms.mixture_history import Float32Array, NoteHistory
from notegram.array_types import FloatArray, IntArray

WINDOW_SIZE = 256
"""The number of earlier notes that the features read."""

_BAR_LAGS = (1, 2, 4, 8)
_RANGE_NAMES = [
    *("distance from mean", "squared distance from mean", "heard", "heard recently"),
    *("class heard", "unheard beside heard class", "above range", "below range"),
]
_MOTION_NAMES = [
    *("interval size", "log interval size", "step", "rising", "same direction after step"),
    *("reversal after leap", "repetition after repetition", "size after long note"),
    *("repetition after short note", "2 back", "3 back", "4 back"),
]
_KEY_NAMES = [
    "diatonic",
    "triad",
    "triad on downbeat",
    "first tonic",
    "first fifth",
    "first height",
]
FEATURE_NAMES = [
    *_RANGE_NAMES,
    *_MOTION_NAMES,
    *_KEY_NAMES,
    *(f"{kind} {lag} bars back" for lag in _BAR_LAGS for kind in ("pitch", "near interval")),
]
_MOTION = len(_RANGE_NAMES)
_KEY = _MOTION + len(_MOTION_NAMES)
_BARS = _KEY + len(_KEY_NAMES)

_LOG_SIZES = np.log1p(np.arange(128))
_DIATONIC, _TRIAD = 0b111110111101, 0b000010011001  # bits of semitones above the tonic


@compile_kernel
def fill_form_features(
    history: NoteHistory, notes: IntArray, alphabet: IntArray, output: Float32Array
) -> None:
    """Write the features of `notes` for each pitch in `alphabet`, which lies in 0 to 127.

    `output` has shape (len(FEATURE_NAMES), len(notes), len(alphabet)) and is initially zero.
    """
    recencies = np.empty(128 + 12)
    for row, note in enumerate(notes):
        features = output[:, row]
        _fill_key_features(history, note, alphabet, features)
        if history.indices[note]:
            _fill_range_features(history, note, alphabet, recencies, features)
            _fill_motion_features(history, note, alphabet, features)
            _fill_bar_features(history, note, alphabet, features)


@compile_inline
def _fill_key_features(
    history: NoteHistory, note: int, alphabet: IntArray, features: Float32Array
) -> None:
    is_first = history.indices[note] == 0
    is_downbeat = not is_first and history.next_positions[note - 1] == 0
    for column, pitch in enumerate(alphabet):
        degree = (pitch - history.tonics[note]) % 12
        features[_KEY, column] = _DIATONIC >> degree & 1
        features[_KEY + 1, column] = _TRIAD >> degree & 1
        features[_KEY + 2, column] = (_TRIAD >> degree & 1) * is_downbeat
        if is_first:
            features[_KEY + 3, column], features[_KEY + 4, column] = degree == 0, degree == 7
            features[_KEY + 5, column] = abs(pitch - 67) / 4


@compile_inline
def _fill_range_features(
    history: NoteHistory,
    note: int,
    alphabet: IntArray,
    recencies: FloatArray,
    features: Float32Array,
) -> None:
    """`recencies` is a buffer for the 128 pitches, followed by the 12 pitch classes."""
    for index in range(len(recencies)):
        recencies[index] = 0.0
    count, total, lowest, highest = min(history.indices[note], WINDOW_SIZE), 0, 127, 0
    for lag in range(count, 0, -1):
        pitch = history.pitches[note - lag]
        total, lowest, highest = total + pitch, min(lowest, pitch), max(highest, pitch)
        recencies[pitch], recencies[128 + pitch % 12] = 4 / (4 + lag), 1.0
    for column, pitch in enumerate(alphabet):
        distance, is_class_heard = abs(pitch - total / count) / 4, recencies[128 + pitch % 12]
        neighbours = recencies[128 + (pitch + 1) % 12] + recencies[128 + (pitch + 11) % 12]
        features[0, column], features[1, column] = distance, min(distance, 5) ** 2 / 4
        features[2, column], features[3, column] = recencies[pitch] > 0, recencies[pitch]
        features[4, column], features[5, column] = is_class_heard, (1 - is_class_heard) * neighbours
        features[6, column] = _LOG_SIZES[max(pitch - highest, 0)]
        features[7, column] = _LOG_SIZES[max(lowest - pitch, 0)]


@compile_inline
def _fill_motion_features(
    history: NoteHistory, note: int, alphabet: IntArray, features: Float32Array
) -> None:
    pitches, count = history.pitches, history.indices[note]
    last_step = pitches[note - 1] - pitches[note - 2] if count > 1 else 0
    lengthening = np.sign(history.durations[note - 1] - history.durations[note - 2]) * (count > 1)
    for column, pitch in enumerate(alphabet):
        step = pitch - pitches[note - 1]
        size, direction = abs(step), np.sign(step * last_step)
        features[_MOTION, column], features[_MOTION + 1, column] = size / 4, _LOG_SIZES[size]
        features[_MOTION + 2, column], features[_MOTION + 3, column] = 0 < size <= 2, step > 0
        features[_MOTION + 4, column] = (direction > 0) * (abs(last_step) <= 2) * (size <= 2)
        features[_MOTION + 5, column] = (direction < 0) * (abs(last_step) > 4)
        features[_MOTION + 6, column] = (count > 1) * (last_step == 0) * (step == 0)
        features[_MOTION + 7, column] = _LOG_SIZES[size] * lengthening
        features[_MOTION + 8, column] = (step == 0) * (lengthening < 0)
        for lag in range(2, min(count, 4) + 1):
            features[_MOTION + 7 + lag, column] = pitch == pitches[note - lag]


@compile_inline
def _fill_bar_features(
    history: NoteHistory, note: int, alphabet: IntArray, features: Float32Array
) -> None:
    """Compare with the notes that sounded whole bars before the end of the previous note."""
    pitches, bar_length = history.pitches, history.bar_lengths[note - 1]
    first = note - min(history.indices[note], WINDOW_SIZE)
    earlier, elapsed = note - 1, history.durations[note - 1]
    for index, lag in enumerate(_BAR_LAGS):
        while earlier > first and elapsed < lag * bar_length:
            earlier, elapsed = earlier - 1, elapsed + history.iois[earlier]
        if not bar_length or elapsed < lag * bar_length:
            return
        has_step = elapsed == lag * bar_length and earlier > first
        step = pitches[earlier] - pitches[earlier - 1]
        for column, pitch in enumerate(alphabet):
            features[_BARS + 2 * index, column] = pitch == pitches[earlier]
            is_near = is_near_step(pitch - pitches[note - 1], step)
            features[_BARS + 2 * index + 1, column] = has_step and is_near


@compile_inline
def is_near_step(step: int, other_step: int) -> bool:
    """Whether two intervals could be equal after a diatonic transposition."""
    return (step == other_step) | ((abs(step - other_step) == 1) & (step * other_step > 0))
