"""Sets the onset of each measure and event."""

from fractions import Fraction

from notegram.readers.mei.measures import (
    ZERO,
    Layer,
    Measure,
)
from notegram.readers.mei.timeline import Timeline, check_resolution, get_excess, sum_durations
from notegram.readers.mei.tuplets import apply_tuplet_attributes, apply_tuplet_spans


def set_times(timeline: Timeline, warnings: list[str]) -> None:
    """Set all onsets and measure lengths of `timeline`, and append to `warnings`."""
    apply_tuplet_spans(timeline, warnings)
    onset, overfull_labels = ZERO, []
    for number, measure in enumerate(timeline.measures, 1):
        for layer in measure.layers:
            apply_tuplet_attributes(layer, measure)
            _fit_inherited_durations(layer, measure)
        measure.onset, measure.length = onset, _get_measure_length(measure)
        for layer in measure.layers:
            _set_event_onsets(layer, measure, warnings)
        if measure.is_overfull:
            overfull_labels.append(measure.element.get("n", str(number))[:20])
        onset = check_resolution(onset + measure.length * measure.bar_count)
    if overfull_labels:
        warnings.append(
            f"the notes of bar {overfull_labels[0]} exceed its metre "
            f"(overfull bars: {len(overfull_labels)})"
        )


def _get_measure_length(measure: Measure) -> Fraction:
    """Return the longest content. Trailing rests and broken tuplets cannot overfill a bar."""
    length = ZERO
    for layer in measure.layers:
        total = sum_durations(layer.events)
        if measure.metre_length and total > measure.metre_length and measure.is_metrical:
            ends = (index for index, event in enumerate(layer.events, 1) if event.notes)
            total = max(sum_durations(layer.events[: max(ends, default=0)]), measure.metre_length)
            measure.is_overfull |= total > measure.metre_length
            if not _is_dyadic(total):
                total = measure.metre_length
        length = max(length, total)
    return length or measure.metre_length or ZERO


def _is_dyadic(time: Fraction) -> bool:
    """Tell whether `time` is a sum of note values without tuplets."""
    return time.denominator.bit_count() == 1


def _set_event_onsets(layer: Layer, measure: Measure, warnings: list[str]) -> None:
    if spaces := [event for event in layer.events if event.is_flexible]:
        free_time = max(measure.length - sum_durations(layer.events), ZERO)
        if not _is_dyadic(free_time / len(spaces)):
            del spaces[1:]
        for space in spaces:
            space.duration = free_time / len(spaces)
        if any(event.notes for event in layer.events[layer.events.index(spaces[0]) :]):
            warnings.append("spaces without a dur were given the time that their bar leaves free")
    onset = measure.onset
    for event in layer.events:
        event.onset = onset
        onset += event.duration


def _fit_inherited_durations(layer: Layer, measure: Measure) -> None:
    """Shorten events without their own `dur` if inheriting it overfills the bar."""
    events = [event for event in layer.events if event.is_inherited]
    if events and (excess := get_excess(layer, measure)):
        duration = (sum_durations(events) - excess) / len(events)
        if duration > 0 and _is_dyadic(duration):
            for event in events:
                event.duration = duration
