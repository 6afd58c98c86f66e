"""Tuplets that are encoded by `tupletSpan` elements or `tuplet` attributes."""

from fractions import Fraction
from math import gcd, lcm
from xml.etree.ElementTree import Element

from notegram.readers.mei.markup import get_integer, get_reference
from notegram.readers.mei.measures import (
    ONE,
    ZERO,
    Event,
    Layer,
    Measure,
    get_default_ratio,
    get_tuplet_ratio,
)
from notegram.readers.mei.timeline import (
    TIMESTAMP_TOLERANCE,
    Timeline,
    check_resolution,
    get_excess,
    sum_durations,
)

_MAX_TUPLET_MEASURES = 3


def apply_tuplet_spans(timeline: Timeline, warnings: list[str]) -> None:
    """Scale the events of each `tupletSpan` of `timeline`, and append to `warnings`."""
    corrections = []
    for index, span in timeline.iterate_controls("tupletSpan"):
        events, ratio = _find_span_events(timeline, index, span), get_tuplet_ratio(span)
        if not events or not ratio:
            warnings.append("a tupletSpan without a ratio or without notes was ignored")
        elif all(event.scale in (ratio, ratio / 2) for event in events if event.duration):
            # The span restates a tuplet, or is nested in one with the same ratio.
            corrections.append((index, events, ratio))
        else:
            _scale_events(events, ratio)
            if ratio > 1:  # some converters write a note value as `numbase`, as in 6:16
                default_ratio = get_default_ratio(get_integer(span, "num", 1, 1000) or 1)
                corrections.append((index, events, default_ratio / ratio))
    # A correction must make an overfull bar fit or, if the ratio is implausible, come closer.
    for index, events, factor in corrections:
        measure = timeline.measures[index]
        saving = sum_durations(events) * (1 - factor)
        for layer in (layer for layer in measure.layers if events[0] in layer.events):
            remainder = get_excess(layer, measure) - saving
            if saving > 0 and remainder >= 0 and (not remainder or factor < Fraction(1, 2)):
                _scale_events(events, factor)


def _scale_events(events: list[Event], ratio: Fraction) -> None:
    for event in events:
        event.duration = check_resolution(event.duration * ratio)
        event.scale *= ratio


def _find_span_events(timeline: Timeline, measure_index: int, span: Element) -> list[Event]:
    identifiers = span.get("plist", "").replace("#", "").split() or [""]
    start = timeline.find_event(measure_index, get_reference(span, "startid") or identifiers[0])
    end = timeline.find_event(measure_index, get_reference(span, "endid") or identifiers[-1])
    if not (start and end):
        return _find_timestamped_events(timeline, measure_index, span)
    start_index, layer, start_event = start
    events = [
        event
        for measure in timeline.measures[start_index : start_index + _MAX_TUPLET_MEASURES]
        for candidate in measure.layers
        if (candidate.staff_name, candidate.name) == (layer.staff_name, layer.name)
        for event in candidate.events
    ]
    if end[2] in events:
        return events[events.index(start_event) : events.index(end[2]) + 1]
    found = (timeline.find_event(measure_index, identifier) for identifier in identifiers)
    return list(dict.fromkeys(location[2] for location in found if location))


def _find_timestamped_events(timeline: Timeline, measure_index: int, span: Element) -> list[Event]:
    """Select by `tstamp` and `tstamp2`. No onsets are set yet, so times count from the bar line."""
    for layer in timeline.select_layers(measure_index, span)[:1]:
        start = timeline.parse_timestamp(measure_index, span.get("tstamp", ""), layer)
        end = timeline.parse_timestamp(measure_index, span.get("tstamp2", ""), layer)
        if start is None or end is None:
            break
        events, time, ratio = [], ZERO, get_tuplet_ratio(span) or ONE
        for event in layer.events:
            is_inside = start - TIMESTAMP_TOLERANCE <= time <= end + TIMESTAMP_TOLERANCE
            if is_inside:
                events.append(event)
            time += event.duration * (ratio if is_inside and event.scale == 1 else ONE)
        return events
    return []


def apply_tuplet_attributes(layer: Layer, measure: Measure) -> None:
    """Scale groups marked only by `tuplet="i1"` to `"t1"`, which state no ratio, if overfull."""
    group: list[Event] = []
    excess = None
    for event in layer.events:
        marker = event.element.get("tuplet") or next(
            (note.get("tuplet", "") for note in event.notes), ""
        )
        if not marker and not group:
            continue
        if marker.startswith("i"):
            group = []
        if event.duration:
            group.append(event)
        if marker.startswith("t") and group:
            excess = get_excess(layer, measure) if excess is None else excess
            if excess > 0 and all(member.scale == 1 for member in group):
                durations = [member.duration for member in group]
                unit = Fraction(
                    gcd(*(value.numerator for value in durations)),
                    lcm(*(value.denominator for value in durations)),
                )
                _scale_events(group, get_default_ratio(int(sum(durations) / unit)))
                excess -= sum(durations) - sum_durations(group)
            group = []
