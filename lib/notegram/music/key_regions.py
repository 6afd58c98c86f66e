"""Finding the bars in a segment's opening signature, in music that notates no key change."""

import numpy as np

from notegram.array_types import BoolArray, IntArray
from notegram.music.note_kernel import NoteKernel
from notegram.music.runs import find_run_starts

BAR_SCALE = 1000
"""The fixed-point scale of a bar's pitch-class profile."""
CHANGE_PENALTY = 5 * BAR_SCALE
"""The cost of a change of signature, where a bar scores from -2 to 2 times `BAR_SCALE`."""

# The fit of each degree above the major tonic. The relative minor's leading note is no surprise.
_DEGREE_SCORES = np.array([2, -2, 2, -2, 2, 1, -2, 2, -1, 2, -2, 1])
_SIGNATURE_SCORES = np.array([np.roll(_DEGREE_SCORES, tonic) for tonic in range(12)]).T


def mark_opening_signature(segment: IntArray, bar: IntArray, midi: IntArray) -> BoolArray:
    """Mark the notes of the bars that have the same estimated signature as their segment's first.

    Args:
        segment: Each note's segment, shape `(note_count,)`.
        bar: Each note's bar index, which ascends in time and is unique across segments.
        midi: Each note's pitch.
    """
    NoteKernel.note_count += len(bar) // 4  # its work is by the bar, not by the note
    is_used = np.bincount(bar) > 0
    bar, bar_count = (is_used.cumsum() - 1)[bar], np.count_nonzero(is_used)
    counts = np.bincount(bar * 12 + midi % 12, minlength=12 * bar_count).reshape(-1, 12)
    scores = counts * BAR_SCALE // counts.sum(axis=1, keepdims=True) @ _SIGNATURE_SCORES
    bar_segment = np.empty(bar_count, np.int64)
    bar_segment[bar] = segment
    starts = find_run_starts(bar_segment)
    signatures = np.empty(bar_count, np.int64)
    fill_best_states(scores, np.append(starts, bar_count), CHANGE_PENALTY, signatures)
    return (signatures == signatures[starts].repeat(np.diff(starts, append=bar_count)))[bar]


@NoteKernel
def fill_best_states(scores: IntArray, offsets: IntArray, penalty: int, states: IntArray) -> None:
    """Choose a state at each step, to maximise the total score minus `penalty` for each change.

    Args:
        scores: Shape `(step_count, state_count)`; overwritten with the best totals up to each step.
        offsets: The first step of each independent sequence, and then `step_count`.
        penalty: The cost of a change of state.
        states: The output, shape `(step_count,)`.
    """
    for index in range(len(offsets) - 1):
        start, stop = offsets[index], offsets[index + 1]
        for step in range(start, stop):
            states[step] = 0
            for state in range(scores.shape[1]):
                if step > start:
                    change_total = scores[step - 1, states[step - 1]] - penalty
                    scores[step, state] += max(scores[step - 1, state], change_total)
                if scores[step, state] > scores[step, states[step]]:
                    states[step] = state
        for step in range(stop - 2, start - 1, -1):
            if scores[step, states[step + 1]] >= scores[step, states[step]] - penalty:
                states[step] = states[step + 1]
