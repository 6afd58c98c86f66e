"""Computes the onset of each event within its bar, and the length of each bar's content."""

# ruff: noqa: SIM109  (numba compiles `in` on a tuple slowly)

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np

from notegram.algorithms.deferred_jit import DeferredKernel
from notegram.array_types import IntArray
from notegram.limits import MAX_TICKS
from notegram.readers.musicxml.attributes import PartAttributes
from notegram.readers.musicxml.durations import (
    ATTRIBUTES,
    BAR_RESTART,
    CHORD_NOTE,
    DURATION_QUERY,
    NOTE,
    REST,
    EventDuration,
    TimeScale,
    compute_duration,
)
from notegram.readers.musicxml.layout import Layout
from notegram.readers.musicxml.rounding import correct_jumps
from notegram.readers.notation import WarningLog
from notegram.readers.xml_query import expand_rows

type StretchRatios = dict[int, tuple[int, int]]
"""By cell, the `TimeScale.stretch_ratio` of each cell that is stretched."""


class Timing:
    """The times of all events of a `Layout`, in ticks."""

    def __init__(
        self, layout: Layout, scale_changes: dict[int, TimeScale], warnings: WarningLog
    ) -> None:
        """Time the events; `scale_changes` maps an event index to the scale from there on."""
        self._layout = layout
        self.division_by_rounded_cell: dict[int, int] = {}
        """The ticks of one division in each cell that has rounded durations."""
        ids, durations, scales = _compute_distinct_durations(layout, scale_changes)
        rows = [(duration.kind, duration.ticks) for duration in durations]
        self.kinds, self.durations = expand_rows(rows, 2, ids)
        self.unknown_events: list[int] = []
        """The events whose duration is unknown and taken as 0."""
        self._report_problems(ids, durations, warnings)
        if any(duration.rounding_error for duration in durations):
            self._correct_rounded_cells(ids, durations, scales)
        self.onsets = np.empty(len(ids), np.int64)
        """Relative to the bar."""
        cell_ends = np.empty((2, len(layout.cell_event_starts) - 1), np.int64)
        self.content_ends, self.note_ends = cell_ends
        """For each cell, the latest time that any event reaches, and that a note reaches."""
        if accumulate_onsets(
            layout.cell_event_starts, self.kinds, self.durations, self.onsets, cell_ends
        ):
            warnings.add("a <backup> past the start of its bar was clamped to it")

    def _report_problems(
        self, ids: IntArray, durations: list[EventDuration], warnings: WarningLog
    ) -> None:
        for duration in durations:
            if duration.warning:
                warnings.add(duration.warning)
        if not any(duration.defect for duration in durations):
            return
        has_defect = np.array([bool(duration.defect) for duration in durations])
        for event in has_defect[ids].nonzero()[0].tolist():
            duration = durations[ids[event]]
            warnings.add_defect(duration.defect, self._layout.format_location(event))
            if not duration.is_known:
                self.unknown_events.append(event)

    def _correct_rounded_cells(
        self, ids: IntArray, durations: list[EventDuration], scales: list[TimeScale]
    ) -> None:
        errors = np.array([duration.rounding_error for duration in durations], np.int64)[ids]
        rounded_events = errors.nonzero()[0]
        cells, first = np.unique(self._layout.event_cells[rounded_events], return_index=True)
        for cell, duration_id in zip(cells.tolist(), ids[rounded_events[first]], strict=True):
            scale = scales[duration_id]
            self.division_by_rounded_cell[cell] = division = scale.parse_ticks("1")
            events = slice(*self._layout.cell_event_starts[cell : cell + 2])
            kinds, ticks = self.kinds[events].tolist(), self.durations[events].tolist()
            self.durations[events] = correct_jumps(
                kinds, ticks, errors[events].tolist(), division, scale.resolution
            )


def list_scale_changes(
    layout: Layout, parts: Sequence[PartAttributes], resolution: int, ratios: StretchRatios
) -> dict[int, TimeScale]:
    """Return the time scale from each event index at which it changes, in ascending order."""
    divisions = {event: text for part in parts for event, text in part.divisions.items()}
    ratio_changes = {}
    for cell, ratio in sorted(ratios.items()):
        start, end = layout.cell_event_starts[cell : cell + 2].tolist()
        ratio_changes[start] = ratio
        ratio_changes[end] = (1, 1)
    changes, scale = {}, TimeScale(resolution, "")
    for event in sorted(divisions | ratio_changes):
        changes[event] = scale = TimeScale(
            resolution,
            divisions.get(event, scale.divisions),
            ratio_changes.get(event, scale.stretch_ratio),
        )
    return changes


def _compute_distinct_durations(
    layout: Layout, scale_changes: dict[int, TimeScale]
) -> tuple[IntArray, list[EventDuration], list[TimeScale]]:
    """Return each event's index into the two lists: the distinct durations, and their scales."""
    ids = np.empty(len(layout.event_nodes), np.int64)
    durations: list[EventDuration] = []
    scales: list[TimeScale] = []
    ends = [*list(scale_changes)[1:], len(ids)]
    spans = [
        span
        for span in zip(scale_changes, ends, scale_changes.values(), strict=False)
        if span[0] < span[1]
    ]
    for scale, group in groupby(spans, itemgetter(2)):
        same_scale = list(group)
        events = slice(same_scale[0][0], same_scale[-1][1])
        records = DURATION_QUERY.read_records(layout.document, layout.event_nodes[events])
        ids[events] = records.ids + len(durations)
        durations += [compute_duration(record, scale) for record in records.distinct]
        scales += [scale] * len(records.distinct)
    return ids, durations, scales


@DeferredKernel
def accumulate_onsets(
    cell_starts: IntArray, kinds: IntArray, durations: IntArray, onsets: IntArray, ends: IntArray
) -> int:
    """Time the events of each cell, and return how many jumps were clamped to the bar's start.

    Args:
        cell_starts: (cell_count + 1,) The first event of each cell.
        kinds: (event_count,) The event kinds.
        durations: (event_count,) The ticks of each note or jump.
        onsets: (event_count,) Output: ticks from the bar's start.
        ends: (2, cell_count) Output: `Timing.content_ends` and `Timing.note_ends`.
    """
    clamped_count = 0
    for cell in range(len(cell_starts) - 1):
        position = chord_onset = content_end = note_end = 0
        for event in range(cell_starts[cell], cell_starts[cell + 1]):
            kind = kinds[event]
            onsets[event] = chord_onset if kind == CHORD_NOTE else position
            if kind == CHORD_NOTE or kind == ATTRIBUTES:
                continue
            position = 0 if kind == BAR_RESTART else position + durations[event]
            if position < 0:
                position = 0
                clamped_count += 1
            elif position > MAX_TICKS:  # prevents overflow; `compute_barlines` rejects it
                position = MAX_TICKS + 1
            chord_onset = onsets[event] if kind == NOTE or kind == REST else position
            if position > content_end:
                content_end = position
            if position > note_end and kind == NOTE and durations[event] > 0:
                note_end = position
        ends[0, cell] = content_end
        ends[1, cell] = note_end
    return clamped_count
