"""Recovers exact note values from the ticks that a notation program wrote."""

from functools import lru_cache
from math import lcm
from typing import NamedTuple

import numpy as np

from notegram.algorithms.deferred_jit import DeferredKernel
from notegram.array_types import IntArray
from notegram.errors import ReadError
from notegram.limits import MAX_TICKS
from notegram.music import pitch
from notegram.music.score import GRACE
from notegram.readers.midi.track_kernel import END, ONSET, PITCH, SOURCE

# The subdivisions of a quarter note that notation uses, simplest first.
_SUBDIVISIONS = (1, 2, 4, 3, 8, 6, 16, 12, 5, 7, 9, 32, 24)
_COMMON_SUBDIVISIONS = _SUBDIVISIONS[:8]
_NEAR_MISS_SUBDIVISION = 64
_STEP = pitch.encode_interval(1, 0)
OFF_GRID = -1
# The columns of `part_statistics`.
STATISTIC_COUNT = 3
NOTE_COUNT, ON_GRID_ONSET_COUNT, IRREGULAR_DURATION_COUNT = range(STATISTIC_COUNT)
REGULAR_SUBDIVISION = 24
"""A duration is irregular if it is over one file tick from a multiple of this subdivision."""


class Resolution(NamedTuple):
    """The output's ticks, which are finer than the file's so that every subdivision is exact."""

    ticks_per_quarter: int
    ticks_per_file_tick: int

    @classmethod
    def from_division(cls, file_ticks_per_quarter: int) -> Resolution:
        ticks_per_quarter = lcm(file_ticks_per_quarter, *_SUBDIVISIONS)
        return cls(ticks_per_quarter, ticks_per_quarter // file_ticks_per_quarter)


def round_to_step(times: IntArray, step: int | IntArray) -> IntArray:
    """Return the multiple of `step` nearest to each of `times`."""
    rounded: IntArray = np.floor_divide(times + step // 2, step) * step
    return rounded


@lru_cache(maxsize=16)
def get_notated_grid(resolution: Resolution) -> tuple[IntArray, float]:
    """Return the notated position of each file tick in a quarter note, or `OFF_GRID`.

    A tick next to a position also maps to it, because a program that writes a triplet in 1024
    ticks may round either way. The second result is the fraction of ticks that have a position.
    """
    quarter, file_tick = resolution
    ticks = np.arange(0, quarter, file_tick)
    grid = np.full_like(ticks, OFF_GRID)
    for tolerance in (1, file_tick):  # An exact position takes precedence over a rounded one.
        for subdivision in _SUBDIVISIONS:
            step = quarter // subdivision
            # With coarse file ticks, a rounded match would be a coincidence.
            if tolerance == 1 or step >= 8 * file_tick:
                nearest = round_to_step(ticks, step)
                matches = (grid == OFF_GRID) & (abs(nearest - ticks) < tolerance)
                grid[matches] = nearest[matches]
    return grid, float(np.mean(grid != OFF_GRID))


@DeferredKernel
def convert_notes(
    notes: IntArray,
    part_numbers: IntArray,
    grid: IntArray,
    quarter: int,
    file_tick: int,
    noteheads: IntArray,
    part_statistics: IntArray,
) -> int:
    """Convert `notes` to noteheads, undoing rounding and early releases; return the last onset.

    Args:
        notes: Rows of `MidiFile.notes`.
        part_numbers: The part number of each `SOURCE`, shape `(source_count,)`.
        grid: From `get_notated_grid`.
        quarter: `Resolution.ticks_per_quarter`.
        file_tick: `Resolution.ticks_per_file_tick`.
        noteheads: Output, shape `(len(notes), len(NOTE_FIELDS))`. Spellings are placeholders.
        part_statistics: Counters by part number, shape `(part_count + 1, STATISTIC_COUNT)`.
    """
    last_onset = 0
    regular_step = quarter // REGULAR_SUBDIVISION
    for row in range(len(notes)):
        if notes[row, END] > MAX_TICKS // file_tick:
            raise ReadError("the work is too long to be timed exactly")
        part, midi = part_numbers[notes[row, SOURCE]], notes[row, PITCH]
        file_onset, file_end = notes[row, ONSET] * file_tick, notes[row, END] * file_tick
        part_statistics[part, NOTE_COUNT] += 1
        if file_tick < (file_end - file_onset) % regular_step < regular_step - file_tick:
            part_statistics[part, IRREGULAR_DURATION_COUNT] += 1
        onset = _look_up_position(file_onset, grid, quarter, file_tick)
        if onset == OFF_GRID:
            onset = _correct_near_miss(file_onset, quarter)
        else:
            part_statistics[part, ON_GRID_ONSET_COUNT] += 1
        end = _look_up_position(file_end, grid, quarter, file_tick)
        if end == OFF_GRID:
            end = file_end + _get_release_gap(onset, file_end, quarter, file_tick)
        last_onset = max(last_onset, onset)
        noteheads[row, 0], noteheads[row, 1] = part, 1
        noteheads[row, 2], noteheads[row, 3] = onset, max(end - onset, 0)
        noteheads[row, 4] = noteheads[row, 5] = 7 * midi // 12 * _STEP + midi
        noteheads[row, 6] = 0 if end > onset else GRACE
    return last_onset


def _look_up_position(time: int, grid: IntArray, quarter: int, file_tick: int) -> int:
    remainder = time % quarter
    position = grid[remainder // file_tick]
    return OFF_GRID if position == OFF_GRID else time - remainder + position


def _correct_near_miss(onset: int, quarter: int) -> int:
    """Move `onset` to a sixteenth or a triplet eighth that is very near, if there is one."""
    for step in (quarter // 4, quarter // 3):
        nearest = (onset + step // 2) // step * step
        if abs(nearest - onset) * _NEAR_MISS_SUBDIVISION < quarter:
            return nearest
    return onset


def _get_release_gap(onset: int, end: int, quarter: int, file_tick: int) -> int:
    """Return how early a note is released: by one tick, else by up to an eighth of its length."""
    max_gap = min((end - onset) // 8 + file_tick, quarter // 2 - 1)
    best_gap = best_rank = 0
    for subdivision in _COMMON_SUBDIVISIONS:
        gap = -end % (quarter // subdivision)
        rank = (gap <= max_gap) + 2 * (gap < 2 * file_tick)
        if rank > best_rank:
            best_gap, best_rank = gap, rank
    return best_gap
