"""Turning the melody model's probabilities into one line of notes."""

import numpy as np

from notegram.array_types import BoolArray, FloatArray, IntArray
from notegram.music.melody_model import Prediction
from notegram.music.note_graph import WorkNotes
from notegram.music.note_kernel import NoteKernel
from notegram.music.runs import find_run_starts

MIN_MEDIAN_RUN_LENGTH = 8

_THRESHOLD = 0.35
_SWITCH_PENALTY = 0.5
_CLEAR_PART_PROBABILITY = 0.95
_CLEAR_PART_MARGIN = 0.5


def score_parts(notes: WorkNotes, probabilities: FloatArray) -> FloatArray:
    """Return the expected F1 of each part's top line as the melody, indexed by part number."""
    expected_matches = np.bincount(notes.part, probabilities * notes.is_top_line)
    sizes = np.bincount(notes.part, notes.is_top_line)
    return 2 * expected_matches / (sizes + probabilities.sum())


def has_clear_part(notes: WorkNotes, prediction: Prediction) -> bool:
    """Return whether one part very probably has the whole melody, and no other part comes close."""
    if prediction.melody_part_probability < _CLEAR_PART_PROBABILITY:
        return False
    second, best = np.sort(score_parts(notes, prediction.note_probabilities))[-2:]
    return bool(best - second > _CLEAR_PART_MARGIN)


def decode_melody(notes: WorkNotes, prediction: Prediction) -> BoolArray:
    """Mark at most one of `notes` per onset, trading their probabilities against part changes.

    If `prediction` says that one part has the whole melody, that part's top line is marked.
    Otherwise the penalty for a change of part is doubled until the median run of notes in one
    part has at least `MIN_MEDIAN_RUN_LENGTH` notes, or there is only one run.
    """
    probabilities = prediction.note_probabilities
    if prediction.melody_part_probability > 0.5:
        return notes.is_top_line & (notes.part == score_parts(notes, probabilities).argmax())
    # Lower the threshold in a work without confident predictions, so that it still has a melody.
    rank = len(probabilities) * 19 // 20
    gains = probabilities - min(_THRESHOLD, np.partition(probabilities, rank)[rank] / 2)
    rows = np.flatnonzero(gains > 0)
    rows = rows[notes.onset[rows].argsort(kind="stable")]
    candidates = notes.onset[rows], notes.part[rows], gains[rows]
    penalty = _SWITCH_PENALTY
    while True:
        path = rows[find_best_path(*candidates, penalty)]
        run_lengths = np.diff(find_run_starts(notes.part[path]), append=len(path))
        if len(run_lengths) == 1 or np.median(run_lengths) >= MIN_MEDIAN_RUN_LENGTH:
            break
        penalty *= 2
    is_melody = np.zeros(len(gains), np.bool_)
    is_melody[path] = True
    return is_melody


def find_best_path(onset: IntArray, part: IntArray, gain: FloatArray, penalty: float) -> IntArray:
    """Return the indices of the candidates, at most one per onset, with the highest total score.

    Args:
        onset: The onsets, shape `(candidate_count,)`. Candidates are sorted by onset and part.
        part: Each candidate's part.
        gain: The positive score for choosing each candidate.
        penalty: The cost of two consecutive chosen candidates in different parts.
    """
    part_totals, part_ends = np.full(part.max() + 1, -np.inf), np.full(part.max() + 1, -1)
    predecessors, is_chosen = np.empty(len(gain), np.int64), np.zeros(len(gain), np.bool_)
    _mark_best_path(onset, part, gain, penalty, part_totals, part_ends, predecessors, is_chosen)
    return is_chosen.nonzero()[0]


@NoteKernel
def _mark_best_path(
    onset: IntArray,
    part: IntArray,
    gain: FloatArray,
    penalty: float,
    part_totals: FloatArray,
    part_ends: IntArray,
    predecessors: IntArray,
    is_chosen: BoolArray,
) -> None:
    # Gains are positive, so the best path that ends in a part ends at its latest onset.
    best_total, best_end = 0.0, -1
    switch_total, switch_end = 0.0, -1
    chord_total, chord_predecessor = 0.0, -1
    for index in range(len(gain)):
        is_new_onset = index == 0 or onset[index] != onset[index - 1]
        if is_new_onset and best_total > penalty:
            switch_total, switch_end = best_total - penalty, best_end
        if is_new_onset or part[index] != part[index - 1]:
            chord_total, chord_predecessor = part_totals[part[index]], part_ends[part[index]]
            if chord_total < switch_total:
                chord_total, chord_predecessor = switch_total, switch_end
        total, predecessors[index] = chord_total + gain[index], chord_predecessor
        if total > part_totals[part[index]]:
            part_totals[part[index]], part_ends[part[index]] = total, index
        if total > best_total:
            best_total, best_end = total, index
    while best_end >= 0:
        is_chosen[best_end] = True
        best_end = predecessors[best_end]
