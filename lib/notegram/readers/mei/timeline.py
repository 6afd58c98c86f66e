"""Look-up of events by identifier and by timestamp, and arithmetic on their durations."""

import re
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from xml.etree.ElementTree import Element

from notegram.errors import ReadError
from notegram.limits import MAX_TICKS
from notegram.readers.mei.measures import (
    ZERO,
    Event,
    Layer,
    Measure,
)

TIMESTAMP_TOLERANCE = Fraction(1, 50)
"""In quarter notes; timestamps are rounded decimals."""

_TIMESTAMP = re.compile(r"(?:(\d{1,5})m *\+ *)?(\d{1,5}(?:\.\d{0,20})?)", re.ASCII)


class Timeline:
    """The measures of one score, and the events that control elements refer to."""

    def __init__(self, measures: list[Measure]) -> None:
        self.measures = measures
        self._event_ids = [measure.get_event_ids() for measure in measures]

    @cached_property
    def _measure_indices(self) -> dict[str, int]:
        return {key: index for index, ids in enumerate(self._event_ids) for key in ids}

    def iterate_controls(self, tag: str) -> Iterator[tuple[int, Element]]:
        """Yield each control element named `tag`, with the index of its measure."""
        for index, measure in enumerate(self.measures):
            for control in measure.element.iterfind(tag):
                yield index, control

    def find_event(self, measure_index: int, identifier: str) -> tuple[int, Layer, Event] | None:
        """Return the measure index, layer and event of `identifier`.

        A copied measure repeats identifiers, so `measure_index` is searched first.
        """
        if identifier not in self._event_ids[measure_index]:
            if identifier not in self._measure_indices:
                return None
            measure_index = self._measure_indices[identifier]
        return measure_index, *self._event_ids[measure_index][identifier]

    def parse_timestamp(self, measure_index: int, text: str, layer: Layer) -> Fraction | None:
        """Return the time of a `tstamp` or `tstamp2` in the beats of `layer`'s staff."""
        if not (match := _TIMESTAMP.fullmatch(text.strip())):
            return None
        measure = self.measures[min(measure_index + int(match[1] or 0), len(self.measures) - 1)]
        return measure.onset + max(Fraction(match[2]) - 1, ZERO) * layer.state.beat_length

    def select_layers(self, measure_index: int, control: Element) -> list[Layer]:
        """Return the layers of a measure that `control`'s `staff` and `layer` name."""
        staff_names, layer_names = (control.get(name, "").split() for name in ("staff", "layer"))
        return [
            layer
            for layer in self.measures[measure_index].layers
            if (not staff_names or layer.staff_name in staff_names)
            and (not layer_names or layer.name in layer_names)
        ]


def check_resolution(time: Fraction) -> Fraction:
    """Return `time`, or raise `ReadError` if no number of ticks can represent it."""
    if time.denominator > MAX_TICKS:
        raise ReadError("the note values are too fine or too varied to be timed exactly")
    return time


def sum_durations(events: list[Event]) -> Fraction:
    total = ZERO
    for event in events:
        total = check_resolution(total + event.duration)
    return total


def get_excess(layer: Layer, measure: Measure) -> Fraction:
    """Return the time by which `layer` exceeds the metre, or 0."""
    if not measure.metre_length or not measure.is_metrical:
        return ZERO
    return max(sum_durations(layer.events) - measure.metre_length, ZERO)
