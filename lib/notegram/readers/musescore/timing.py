"""Computes the onset and the duration of each event of a MuseScore document."""

from bisect import bisect_left, insort
from fractions import Fraction

import numpy as np

from notegram.array_types import IntArray
from notegram.errors import ReadError
from notegram.limits import MAX_NESTING
from notegram.readers.musescore.events import (
    BAR_REPEAT,
    BAR_REST,
    CHORD,
    END_TUPLET,
    MOVE,
    REST,
    TICK,
    TIME_SIGNATURE,
    TUPLET,
    Event,
)
from notegram.readers.musescore.layout import Layout
from notegram.readers.notation import WarningLog, check_tick_range, convert_to_ticks
from notegram.readers.text_ticks import divide_ticks

type Ratio = tuple[int, int]

_UNIT_RATIO = (1, 1)
_TICK_TOLERANCE_DIVISOR = 64
"""Version 2 rounds its ticks inside tuplets, by less than a quarter note divided by this."""


def compute_times(
    layout: Layout,
    barlines: list[int],
    resolution: int,
    file_resolution: Fraction,
    warnings: WarningLog,
) -> tuple[IntArray, IntArray]:
    """Return each event's onset, and the ticks by which it advances the position.

    Args:
        layout: The events.
        barlines: The onset of each bar, followed by the end of the last.
        resolution: Ticks per quarter note in the result.
        file_resolution: Ticks per quarter note in a `<tick>` element.
        warnings: Receives warnings.
    """
    events, barline_array = layout.distinct_events, np.array(barlines, np.int64)
    ticks = [_multiply_ticks(resolution, event.quarters) for event in events]
    durations = np.array(ticks, np.int64)[layout.event_ids]
    kinds = {event.kind for event in events}
    if BAR_REPEAT in kinds:
        warnings.add("bar-repeat signs were not unfolded")
    if BAR_REPEAT in kinds or BAR_REST in kinds:
        fills_bar = (layout.kinds == BAR_REST) | (layout.kinds == BAR_REPEAT)
        durations[fills_bar] = np.diff(barline_array)[layout.run_bars[layout.event_runs[fills_bar]]]
    timer = _RunTimer(layout, resolution, file_resolution, warnings)
    for run in _find_stateful_runs(layout):
        start, end = layout.run_event_starts[run : run + 2].tolist()
        bar = layout.run_bars.item(run)
        durations[start:end] = timer.time_run(
            run, durations[start:end].tolist(), *barlines[bar : bar + 2]
        )
    check_tick_range(int(np.abs(durations).sum(dtype=float)))  # so that the sums cannot overflow
    totals = np.concatenate([[0], durations.cumsum()])
    run_offsets = barline_array[layout.run_bars] - totals[layout.run_event_starts[:-1]]
    return totals[:-1] + run_offsets[layout.event_runs], durations


def _find_stateful_runs(layout: Layout) -> list[int]:
    """Return the runs in which a duration depends on earlier events."""
    events = layout.distinct_events
    is_stateful = [
        event.kind in (TUPLET, TICK, MOVE) or bool(event.parent_tuplet_id) for event in events
    ]
    is_stretch = [event.kind == TIME_SIGNATURE and event.ratio != _UNIT_RATIO for event in events]
    run_mask = np.zeros(len(layout.run_bars), bool)
    if any(is_stateful):
        run_mask[layout.event_runs[np.array(is_stateful)[layout.event_ids]]] = True
    if any(is_stretch):
        stretch_runs = layout.event_runs[np.array(is_stretch)[layout.event_ids]]
        run_mask |= np.isin(layout.run_staves, layout.run_staves[stretch_runs])
    return run_mask.nonzero()[0].tolist()


class _RunTimer:
    """Applies tuplets, local time signatures and absolute positions, to runs in document order."""

    def __init__(
        self, layout: Layout, resolution: int, file_resolution: Fraction, warnings: WarningLog
    ) -> None:
        self._layout = layout
        self._resolution = resolution
        self._file_resolution = file_resolution
        self._warnings = warnings
        self._stretch_by_staff: dict[int, Ratio] = {}
        self._tuplets_by_id: dict[str, Ratio] = {}
        self._open_tuplets: list[Ratio] = []

    def time_run(self, run: int, durations: list[int], bar_start: int, bar_end: int) -> list[int]:
        """Return the context-free `durations` of the events of `run`, corrected."""
        layout, self._open_tuplets = self._layout, []
        first, staff = layout.run_event_starts.item(run), layout.run_staves.item(run)
        stretch = self._stretch_by_staff.get(staff, _UNIT_RATIO)
        position, known_times = bar_start, [bar_start, bar_end]
        for index, event_id in enumerate(layout.event_ids[first : first + len(durations)].tolist()):
            event = layout.distinct_events[event_id]
            if event.kind in (CHORD, REST):
                numerator, denominator = self._get_tuplet_ratio(event, first + index)
                ticks = durations[index] * numerator * stretch[0]
                durations[index] = check_tick_range(divide_ticks(ticks, denominator * stretch[1]))
                if event.kind == CHORD and not layout.has_voices:
                    insort(known_times, position)
            elif event.kind == TUPLET:
                self._open_tuplet(event, first + index)
            elif event.kind == END_TUPLET:
                del self._open_tuplets[-1:]
            elif event.kind == TIME_SIGNATURE:
                self._stretch_by_staff[staff] = stretch = event.ratio
            elif event.kind == MOVE:
                target = bar_start + convert_to_ticks(event.value, self._resolution)
                durations[index] = check_tick_range(target - position)
            elif event.kind == TICK:
                insort(known_times, position)
                target = self._resolve_tick(event.value, known_times)
                durations[index] = check_tick_range(target - position)
            position += durations[index]
        return durations

    def _get_tuplet_ratio(self, event: Event, event_index: int) -> Ratio:
        if not event.parent_tuplet_id:
            return self._open_tuplets[-1] if self._open_tuplets else _UNIT_RATIO
        if event.parent_tuplet_id not in self._tuplets_by_id:
            message = f"tuplet {event.parent_tuplet_id[:20]!r} is undefined, so it was ignored"
            self._warnings.add_defect(message, self._layout.format_location(event_index))
        return self._tuplets_by_id.get(event.parent_tuplet_id, _UNIT_RATIO)

    def _open_tuplet(self, event: Event, event_index: int) -> None:
        numerator, denominator = self._get_tuplet_ratio(event, event_index)
        ratio = numerator * event.ratio[0], denominator * event.ratio[1]
        check_tick_range(max(ratio))
        if not self._layout.has_voices:
            self._tuplets_by_id[event.tuplet_id] = ratio
        elif len(self._open_tuplets) < MAX_NESTING:
            self._open_tuplets.append(ratio)
        else:
            raise ReadError(f"tuplets are nested more than {MAX_NESTING} deep, which is the limit")

    def _resolve_tick(self, file_ticks: Fraction, known_times: list[int]) -> int:
        """Convert `file_ticks`, snapping to one of the sorted `known_times` that rounds to it."""
        time = convert_to_ticks(file_ticks / self._file_resolution, self._resolution)
        index = bisect_left(known_times, time)
        neighbours = known_times[max(index - 1, 0) : index + 1]
        nearest = min(neighbours, key=lambda known_time: abs(known_time - time))
        return nearest if abs(nearest - time) * _TICK_TOLERANCE_DIVISOR < self._resolution else time


def _multiply_ticks(ticks: int, ratio: Ratio) -> int:
    return check_tick_range(divide_ticks(ticks * ratio[0], ratio[1]))
