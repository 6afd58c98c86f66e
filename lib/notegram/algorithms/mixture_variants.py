"""The mixture's votes from variants: passages of other melodies that resemble the recent notes.

A passage is aligned in time and not note by note, so an added or omitted passing note does not
end a match as it ends an n-gram context.
"""

import math

import numpy as np
from numpy.typing import NDArray

from notegram.algorithms.jit import compile_inline, compile_kernel, to_int64
from notegram.algorithms.mixture_history import TICKS_PER_QUARTER, Float32Array, NoteHistory
from notegram.array_types import BoolArray, IntArray

_VOTE_NAMES = [f"{kind} {span}" for kind in ("aligned", "next") for span in ("recent", "overall")]
FEATURE_NAMES = [f"variant {name} {form}" for form in ("share", "log") for name in _VOTE_NAMES]

_NEIGHBOUR_COUNT = 6  # on each side, in each sort order
_RETAINED_COUNT = 6
_KEY_LENGTH = 12
_MAX_COMPARED_COUNT = 24
_MAX_MISMATCH_COUNT = 3
# The remaining constants were tuned on collections that the shipped weights are fitted on.
_RECENT_DECAY, _OVERALL_DECAY = 0.7, 0.95
_MATCH_SCORES = np.array([[-0.4, -0.9], [0.5, 1.0]])  # by equal pitch, then by equal onset
_RHYTHM_CHANGE_SCORE = 0.3  # the pitch matches the adjacent note, so the time is realigned
_RECENT_SCALE, _OVERALL_SCALE = 1.5, 0.7
_LOG_ABSTENTION = 6.5
_SAME_ONSET_BONUS = 1.5
_HELD_NOTE_WEIGHT = 0.2
# The other melody's note, the time in that melody, the transposition, and two similarities.
_ALIGNMENT = np.dtype(
    [("note", "i4"), ("time", "i4"), ("shift", "i4"), ("recent", "f4"), ("overall", "f4")]
)
# Columns of a note. They are adjacent in memory because comparisons start at random notes.
_PITCH, _ONSET, _DURATION, _INDEX, _TONIC, _NEXT_POSITION = range(6)


class VariantIndex:
    """Finds the training notes whose past is closest to a note's, in two sort orders."""

    def __init__(self, history: NoteHistory) -> None:
        # The extra row has index 0, which ends the last melody.
        self._rows = np.zeros((len(history.pitches) + 1, 6), np.int32)
        columns = history.pitches, history.onsets, history.durations, history.indices
        for index, values in enumerate((*columns, history.tonics, history.next_positions)):
            self._rows[:-1, index] = values
        self._orders = np.argsort(_compute_keys(self._rows), kind="stable").astype(np.int32)
        self._ranks = np.empty_like(self._orders)
        self._neighbours = self._orders[:, :0]
        self._alignments = np.zeros(_RETAINED_COUNT + 4 * _NEIGHBOUR_COUNT + 1, _ALIGNMENT)
        self._retained_count = 0

    def select_training_notes(self, is_training: BoolArray) -> None:
        """Let only the notes that `is_training` marks vote."""
        is_listed = (is_training & (self._rows[1:, _INDEX] > 0))[self._orders]
        self._neighbours = self._orders[is_listed].reshape(2, -1)
        np.put_along_axis(self._ranks, self._orders, np.cumsum(is_listed, axis=1), axis=1)

    def fill_features(self, notes: IntArray, alphabet: IntArray, output: Float32Array) -> None:
        """Write each candidate's share of the votes, and its votes plus one, to `output`.

        `output` has shape (len(FEATURE_NAMES), len(notes), len(alphabet)); the caller takes the
        logarithm of its second half. Successive calls must cover whole melodies, in order.
        """
        self._retained_count = _collect_votes(
            *(self._rows, self._neighbours, self._ranks, notes, alphabet),
            *(self._alignments, self._retained_count, output),
        )


@compile_kernel
def _compute_keys(rows: NDArray[np.int32]) -> IntArray:
    """Pack each note's past, latest first: its intervals, and its pitches on quarter notes."""
    keys = np.zeros((2, len(rows) - 1), np.int64)
    for note in range(len(rows) - 1):
        first, sounding = note - rows[note, _INDEX], note
        time = rows[note, _ONSET] + rows[note, _DURATION]
        keys[1, note] = min(rows[note, _DURATION] // (TICKS_PER_QUARTER // 2), 3)
        for lag in range(_KEY_LENGTH):
            keys[0, note] <<= 5
            keys[1, note] <<= 5
            if note - lag > first:
                step = rows[note - lag, _PITCH] - rows[note - lag - 1, _PITCH]
                keys[0, note] += min(max(step, -15), 15) + 16
            time -= TICKS_PER_QUARTER
            while sounding > first and rows[sounding, _ONSET] > time:
                sounding -= 1
            if time >= 0:
                step = rows[note, _PITCH] - rows[sounding, _PITCH]
                keys[1, note] += min(max(step, -15), 15) + 16
    return keys


@compile_kernel
def _collect_votes(
    rows: NDArray[np.int32],
    neighbours: NDArray[np.int32],
    ranks: NDArray[np.int32],
    notes: IntArray,
    alphabet: IntArray,
    alignments: NDArray[np.void],
    count: int,
    output: Float32Array,
) -> int:
    """Fill `output`. The first `count` of `alignments` are retained; return their new count."""
    vote_count = len(output) // 2
    votes, totals = np.zeros((vote_count, 128), np.float32), np.empty(vote_count, np.float32)
    for row, note in enumerate(notes):
        totals[:], last = 1, note - 1
        count = _advance_alignments(rows, last, alignments, count) if rows[note, _INDEX] else 0
        for order in range(2 if rows[note, _INDEX] else 0):
            start = max(ranks[order, last] - _NEIGHBOUR_COUNT, 0)
            for other in neighbours[order, start : ranks[order, last] + _NEIGHBOUR_COUNT]:
                count = _add_alignment(rows, last, other, alignments, count)
        for index in range(count):
            _cast_votes(rows, last, alignments[index], votes, totals)
        count = _retain_best(alignments, count)
        for vote in range(vote_count):
            scale = np.float32(1) / totals[vote]
            for column, pitch in enumerate(alphabet):
                output[vote, row, column] = votes[vote, pitch] * scale
                output[vote_count + vote, row, column] = votes[vote, pitch] + np.float32(1)
                votes[vote, pitch] = 0
    return count


@compile_inline
def _advance_alignments(
    rows: NDArray[np.int32], last: int, alignments: NDArray[np.void], count: int
) -> int:
    """Extend `count` alignments by the note `last`, and return how many can continue."""
    kept_count = 0
    for index in range(count):
        item = alignments[index]
        item["time"] += rows[last, _ONSET] - rows[last - 1, _ONSET]
        pitch, following = rows[last, _PITCH] - item["shift"], item["note"] + 1
        other = _find_sounding_note(rows, item["note"], item["time"])
        is_equal = rows[other, _PITCH] == pitch
        score = _MATCH_SCORES[int(is_equal), int(rows[other, _ONSET] == item["time"])]
        if not is_equal and rows[following, _PITCH] == pitch:
            other, item["time"], score = following, rows[following, _ONSET], _RHYTHM_CHANGE_SCORE
        item["note"] = other
        item["recent"] = _RECENT_DECAY * item["recent"] + score
        item["overall"] = _OVERALL_DECAY * item["overall"] + score
        alignments[kept_count] = item
        kept_count += rows[other + 1, _INDEX] > 0
    return kept_count


@compile_inline
def _add_alignment(
    rows: NDArray[np.int32], last: int, other: int, alignments: NDArray[np.void], count: int
) -> int:
    """Align `last` with `other`, unless one of `count` alignments does; return the new count."""
    for index in range(count):
        if alignments[index]["note"] == other:
            return count
    item, shift = alignments[count], rows[last, _PITCH] - rows[other, _PITCH]
    item["note"], item["time"], item["shift"] = other, rows[other, _ONSET], shift
    delay, mismatch_count = rows[other, _ONSET] - rows[last, _ONSET], 0
    recent, overall, recent_weight, overall_weight = 0.0, 0.0, 1.0, 1.0
    for lag in range(min(rows[last, _INDEX] + 1, _MAX_COMPARED_COUNT)):
        onset, pitch = rows[last - lag, _ONSET] + delay, rows[last - lag, _PITCH] - shift
        if onset < 0 or mismatch_count == _MAX_MISMATCH_COUNT:
            break
        preceding = other - (rows[other, _INDEX] > 0)
        while rows[other, _ONSET] > onset:
            other -= 1
        is_equal = rows[other, _PITCH] == pitch
        score = _MATCH_SCORES[int(is_equal), int(rows[other, _ONSET] == onset)]
        if not is_equal and rows[preceding, _PITCH] == pitch:
            other, score = preceding, _RHYTHM_CHANGE_SCORE
            delay += rows[other, _ONSET] - onset
        recent, recent_weight = recent + score * recent_weight, recent_weight * _RECENT_DECAY
        overall, overall_weight = overall + score * overall_weight, overall_weight * _OVERALL_DECAY
        mismatch_count += not is_equal
    item["recent"], item["overall"] = recent, overall
    return count + 1


@compile_inline
def _find_sounding_note(rows: NDArray[np.int32], note: int, time: int) -> int:
    """Return the last note that starts by `time`, searching the melody forwards from `note`."""
    while rows[note + 1, _INDEX] and rows[note + 1, _ONSET] <= time:
        note += 1
    return note


@compile_inline
def _cast_votes(
    rows: NDArray[np.int32], last: int, item: np.void, votes: Float32Array, totals: Float32Array
) -> None:
    """Vote for the pitch that the alignment `item` has at the end of `last`, and for its next."""
    other, end = item["note"], item["time"] + rows[last, _DURATION]
    bonus = (rows[last, _DURATION] == rows[other, _DURATION]) - _LOG_ABSTENTION
    bonus += (rows[other, _TONIC] + item["shift"] - rows[last, _TONIC]) % 12 == 0
    bonus += rows[last, _NEXT_POSITION] == rows[other, _NEXT_POSITION]
    recent = math.exp(np.float32(_RECENT_SCALE * item["recent"] + bonus))
    bonus += _SAME_ONSET_BONUS * (item["time"] == rows[last, _ONSET])
    overall = math.exp(np.float32(_OVERALL_SCALE * item["overall"] + bonus))
    aligned = _find_sounding_note(rows, other, end)
    aligned += rows[aligned, _ONSET] + rows[aligned, _DURATION] <= end
    for kind, voter in enumerate((aligned, to_int64(other + 1))):
        pitch = rows[voter, _PITCH] + item["shift"]
        if (voter == other or rows[voter, _INDEX]) and 0 <= pitch < votes.shape[1]:
            scale = 1.0 if kind or rows[voter, _ONSET] >= end else _HELD_NOTE_WEIGHT
            for span, weight in enumerate((recent, overall)):
                votes[2 * kind + span, pitch] += scale * weight
                totals[2 * kind + span] += weight


@compile_inline
def _retain_best(alignments: NDArray[np.void], count: int) -> int:
    """Move the most similar of `count` alignments to the front, and return how many."""
    for index in range(min(count, _RETAINED_COUNT)):
        best, best_score = index, alignments[index]["overall"]
        for other in range(index + 1, count):
            score = alignments[other]["overall"]
            best, best_score = other if score > best_score else best, max(score, best_score)
        alignments[-1] = alignments[best]
        for other in range(best, index, -1):  # a swap would reorder ties
            alignments[other] = alignments[other - 1]
        alignments[index] = alignments[-1]
    return min(count, _RETAINED_COUNT)
