"""The bar of each notehead, and its position in that bar."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from notegram.array_types import IntArray
from notegram.music.noteheads import Noteheads
from notegram.music.runs import get_run_offsets
from notegram.music.score import Score


class Bars(NamedTuple):
    """Arrays of shape `(notehead_count,)`."""

    batch_index: IntArray
    """The index of the bar among all bars of the batch."""
    number: IntArray
    position: IntArray
    """Ticks since the downbeat. A pickup bar counts as the end of a full bar."""


def assign_bars(noteheads: Noteheads) -> Bars:
    """Return the bars of `noteheads`. A score without barlines has the single bar 1."""
    onsets_by_score = [_get_bar_onsets(score) for score in noteheads.scores]
    bar_counts = np.array([len(onsets) for onsets in onsets_by_score])
    downbeats = np.fromiter(chain.from_iterable(onsets_by_score), np.int64)
    numbers = np.fromiter(chain.from_iterable(map(_get_bar_numbers, noteheads.scores)), np.int64)
    first_bars = get_run_offsets(bar_counts)
    downbeats[first_bars] = 0
    index = noteheads.find_intervals(downbeats, bar_counts)
    downbeats[first_bars] = [-score.pickup_gap for score in noteheads.scores]
    return Bars(index, numbers[index], noteheads.onset - downbeats[index])


def _get_bar_onsets(score: Score) -> Sequence[int]:
    return score.bar_onsets if len(score.bar_onsets) else (0,)


def _get_bar_numbers(score: Score) -> Sequence[int]:
    return score.bar_numbers if len(score.bar_onsets) else (1,)
