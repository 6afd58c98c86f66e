"""Computes bar lengths and numbers, which MuseScore takes from the first staff."""

from fractions import Fraction
from typing import NamedTuple

from notegram.readers.musescore.events import BAR_REPEAT, TIME_SIGNATURE
from notegram.readers.musescore.layout import Layout
from notegram.readers.notation import WarningLog, check_tick_range, convert_to_ticks


class Bars(NamedTuple):
    """The bars of a score."""

    barlines: list[int]
    """The onset of each bar in ticks, followed by the end of the last."""
    numbers: list[int]
    pickup_gap: int


def compute_bars(layout: Layout, resolution: int, warnings: WarningLog) -> Bars:
    """Return the bars of `layout`, at `resolution` ticks per quarter note."""
    metre_changes = _find_metre_changes(layout, resolution)
    barlines = [0]
    numbers: list[int] = []
    metre, number, pickup_gap = 4 * resolution, 0, 0
    for bar, measure in enumerate(layout.bars):
        if measure.defect:
            warnings.add_defect(measure.defect, f"bar {bar + 1}")
        metre = metre_changes.get(bar, metre)
        length = (
            metre if measure.quarters is None else convert_to_ticks(measure.quarters, resolution)
        )
        if bar == 0:
            pickup_gap = max(metre - length, 0)
        barlines.append(barlines[-1] + length)
        number += measure.number_offset + measure.is_counted
        numbers.append(number)
        if measure.restarts_numbering:
            number = 0
    check_tick_range(barlines[-1])
    return Bars(barlines, numbers, pickup_gap)


def _find_metre_changes(layout: Layout, resolution: int) -> dict[int, int]:
    """Return the new metre by bar index. A signature after music applies to the next bar."""
    first_staff_end = layout.run_event_starts[layout.run_staves.searchsorted(1)]
    kinds = layout.kinds[:first_staff_end]
    music_counts = (kinds <= BAR_REPEAT).cumsum()
    changes = {}
    for event in (kinds == TIME_SIGNATURE).nonzero()[0].tolist():
        run = layout.event_runs.item(event)
        if layout.run_voices[run] == 1:
            start = layout.run_event_starts.item(run)
            is_after_music = music_counts[event] > (music_counts[start - 1] if start else 0)
            signature = layout.distinct_events[layout.event_ids[event]]
            metre = convert_to_ticks(signature.value * Fraction(*signature.ratio), resolution)
            changes[layout.run_bars.item(run) + bool(is_after_music)] = metre
    return changes
