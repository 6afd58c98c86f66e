"""Aligns the staves of one part that have different time signatures (`<time number>`)."""

import numpy as np

from notegram.array_types import IntArray
from notegram.readers.musicxml.attributes import PartAttributes
from notegram.readers.musicxml.barlines import (
    Timeline,
    compute_score_metres,
    compute_stretch_targets,
)
from notegram.readers.musicxml.durations import CHORD_NOTE, NOTE, REST
from notegram.readers.musicxml.timing import Timing
from notegram.readers.notation import WarningLog, check_tick_range
from notegram.readers.text_ticks import divide_ticks

_STRETCHED = "a staff with a local metre was stretched to the bars of the others"


class StaffAligner:
    """Stretches each staff whose durations are in its local metre to the part's bars."""

    def __init__(self, timing: Timing, events: IntArray, bars: IntArray, staves: IntArray) -> None:
        """Group the part's `events`, which have the given `bars` and `staves`, by staff."""
        self._timing = timing
        is_note = np.isin(timing.kinds[events], (NOTE, REST, CHORD_NOTE))
        masks = {
            staff: is_note & (staves == staff) for staff in np.unique(staves[is_note]).tolist()
        }
        self._events_and_bars = {staff: (events[mask], bars[mask]) for staff, mask in masks.items()}

    def align_staves(
        self, part: Timeline, attributes: PartAttributes, warnings: WarningLog
    ) -> None:
        """Update the event times and `part`, by the rules that also align different parts."""
        staves = self._measure_staves(attributes, len(part.metres))
        if not (metres := compute_score_metres(staves)):
            part.metres = staves[0].metres if staves else part.metres
            return
        part.metres = metres
        targets = compute_stretch_targets(staves, metres)
        if not any(map(any, targets)):
            return
        warnings.add(_STRETCHED)
        for number, staff, staff_targets in zip(
            self._events_and_bars, staves, targets, strict=True
        ):
            self._stretch_staff(number, staff, staff_targets)
        staves = self._measure_staves(attributes, len(metres))
        for bar, bar_targets in enumerate(zip(*targets, strict=True)):
            if any(bar_targets):
                part.lengths[bar] = max(staff.lengths[bar] for staff in staves)
                part.note_ends[bar] = max(staff.note_ends[bar] for staff in staves)

    def _measure_staves(self, attributes: PartAttributes, bar_count: int) -> list[Timeline]:
        timelines = []
        for staff, (events, bars) in self._events_and_bars.items():
            ends = self._timing.onsets[events] + self._timing.durations[events]
            is_pitched = self._timing.kinds[events] != REST
            lengths, note_ends = np.zeros((2, bar_count), np.int64)
            np.maximum.at(lengths, bars, ends)
            np.maximum.at(note_ends, bars, ends * is_pitched)
            note_counts = np.bincount(bars[is_pitched], minlength=bar_count).tolist()
            metres = attributes.get_bar_metres(staff, bar_count)
            timelines.append(Timeline(metres, lengths.tolist(), note_ends.tolist(), note_counts))
        return timelines

    def _stretch_staff(self, number: int, staff: Timeline, targets: list[int]) -> None:
        events, bars = self._events_and_bars[number]
        for event, bar in zip(events.tolist(), bars.tolist(), strict=True):
            is_bar_rest = not staff.note_counts[bar] and staff.lengths[bar] == targets[bar]
            if targets[bar] and not is_bar_rest:  # a bar rest may already have the target length
                for times in (self._timing.onsets, self._timing.durations):
                    ticks = divide_ticks(int(times[event]) * targets[bar], staff.metres[bar])
                    times[event] = check_tick_range(ticks)
