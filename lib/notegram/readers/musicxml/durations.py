"""Computes each event's duration from `<duration>`, or from its notated value."""

from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from notegram.errors import ReadError
from notegram.readers.notation import (
    MAX_EVENT_QUARTERS,
    NOTE_EXCLUDED,
    NOTE_VALUES,
    apply_dots,
    convert_to_ticks,
)
from notegram.readers.xml_numbers import parse_number, parse_positive
from notegram.readers.xml_query import Query

NOTE, REST, CHORD_NOTE, JUMP, BAR_RESTART, ATTRIBUTES = range(6)
"""Event kinds. `JUMP` is a `<forward>` or `<backup>`; `BAR_RESTART` is an invalid `<backup>`."""

DURATION_QUERY = Query(
    {
        "note": "duration type dot? chord? rest? grace? "
        "time-modification/actual-notes time-modification/normal-notes",
        "backup": "duration",
        "forward": "duration",
    }
)

_NOTATED_VALUE_USED = "the notated value was used"
_STRETCHED = "a part with a local metre was stretched to the bars of the others"
_NO_DIVISIONS = "<divisions> is missing, so a duration of 1 was read as a quarter note"


class TimeScale(NamedTuple):
    """The conversion of a `<duration>` to ticks."""

    resolution: int
    divisions: str
    stretch_ratio: tuple[int, int] = (1, 1)
    """The score's metre and the part's, which differ if the part has a local metre."""

    @lru_cache(maxsize=4096)  # noqa: B019
    def parse_ticks(self, duration: str) -> int:
        """Return the ticks of the text `duration`, which may be negative."""
        value = parse_number(duration, "<duration>")
        quarters = value / parse_positive(self.divisions or "1", "<divisions>")
        if abs(quarters) > MAX_EVENT_QUARTERS:
            raise ReadError(
                f"<duration> is {duration}, more than {MAX_EVENT_QUARTERS} quarter notes"
            )
        return convert_to_ticks(quarters, self.resolution)


class EventDuration(NamedTuple):
    """The timing of one event."""

    kind: int
    ticks: int = 0
    """Negative for a `<backup>`."""
    rounding_error: int = 0
    """The stored duration minus `ticks`, if the stored one is rounded, negative or stretched."""
    is_known: bool = True
    warning: str = ""
    defect: str = ""
    """A warning about an invalid value, to be reported with its location."""


class _NotatedValue(NamedTuple):
    quarters: Fraction | None
    """None if the type or the tuplet ratio is missing or invalid."""
    actual_notes: Fraction
    may_be_rounded: bool


@lru_cache(maxsize=8192)
def compute_duration(record: bytes, scale: TimeScale) -> EventDuration:
    """Return the timing of the event with the `DURATION_QUERY` record `record`, under `scale`."""
    fields = DURATION_QUERY.parse_record(record)
    duration = fields.get_text("duration")
    if fields.name != "note":
        return _compute_jump(fields.name, duration, scale) if record else EventDuration(ATTRIBUTES)
    kind = CHORD_NOTE if "chord" in fields else REST if "rest" in fields else NOTE
    if "grace" in fields:
        return EventDuration(kind)
    value = _parse_notated_value(
        fields.get_text("type"),
        len(fields.get("dot", ())),
        fields.get_text("time-modification/actual-notes"),
        fields.get_text("time-modification/normal-notes"),
    )
    # A whole rest may fill a bar of any length, so its notated value is unreliable.
    is_bar_rest = kind == REST and fields.get_text("type") in ("whole", "breve")
    score_metre, part_metre = scale.stretch_ratio
    if score_metre != part_metre and value.quarters and not is_bar_rest:
        return _compute_stretched_duration(kind, duration, value.quarters, scale)
    try:
        return _compute_stored_duration(kind, duration, value, scale)
    except ReadError as error:
        if not value.quarters:
            return EventDuration(kind, is_known=False, defect=f"{error}, so {NOTE_EXCLUDED}")
        ticks = _stretch_to_ticks(value.quarters, scale)
        return EventDuration(kind, ticks, defect=f"{error}, so {_NOTATED_VALUE_USED}")


def _compute_jump(name: str, duration: str, scale: TimeScale) -> EventDuration:
    try:
        ticks = scale.parse_ticks(duration)
    except ReadError as error:
        if name == "backup":
            defect = f"{error}, so the <backup> returned to the start of its bar"
            return EventDuration(BAR_RESTART, defect=defect)
        return EventDuration(JUMP, is_known=False, defect=f"{error}, so the <forward> was ignored")
    return EventDuration(JUMP, -ticks if name == "backup" else ticks)


def _compute_stretched_duration(
    kind: int, duration: str, notated: Fraction, scale: TimeScale
) -> EventDuration:
    """If `duration` is in the local metre, so are the jumps, which then need correcting too."""
    ticks, error = _stretch_to_ticks(notated, scale), 0
    with suppress(ReadError):
        if (stored := scale.parse_ticks(duration)) == notated * scale.resolution:
            error = stored - ticks
    return EventDuration(kind, ticks, error, warning=_STRETCHED)


def _compute_stored_duration(
    kind: int, duration: str, value: _NotatedValue, scale: TimeScale
) -> EventDuration:
    stored = scale.parse_ticks(duration)
    if stored < 0:
        problem = f"<duration> is {duration}, which is negative"
        if not value.quarters:
            raise ReadError(problem)
        ticks = _stretch_to_ticks(value.quarters, scale)  # a later `<backup>` may count `stored`
        return EventDuration(
            kind, ticks, stored - ticks, defect=f"{problem}, so {_NOTATED_VALUE_USED}"
        )
    ticks = _restore_rounded_duration(stored, value, scale) if value.may_be_rounded else stored
    warning = "" if scale.divisions else _NO_DIVISIONS
    return EventDuration(kind, ticks, stored - ticks, warning=warning)


@lru_cache(maxsize=1024)
def _parse_notated_value(name: str, dot_count: int, actual: str, normal: str) -> _NotatedValue:
    try:
        actual_notes = parse_positive(actual or "1", "<actual-notes>")
        ratio = parse_positive(normal or "1", "<normal-notes>") / actual_notes
        quarters = apply_dots(NOTE_VALUES[name], dot_count) * ratio
    except KeyError, ReadError:
        return _NotatedValue(None, Fraction(1), False)
    return _NotatedValue(quarters, actual_notes, actual != normal or dot_count > 0)


def _stretch_to_ticks(quarters: Fraction, scale: TimeScale) -> int:
    return convert_to_ticks(quarters * Fraction(*scale.stretch_ratio), scale.resolution)


def _restore_rounded_duration(stored: int, value: _NotatedValue, scale: TimeScale) -> int:
    """Return the notated ticks if `stored` is their rounding to the divisions, else `stored`."""
    notated = value.quarters
    if not notated or notated.numerator * scale.resolution == stored * notated.denominator:
        return stored
    division = 1 / parse_positive(scale.divisions or "1", "<divisions>")
    # Some editors add the rounding error of a whole tuplet to its last note.
    tolerance = max(division, min(division * value.actual_notes, notated / 4))
    if notated % division and abs(Fraction(stored, scale.resolution) - notated) < tolerance:
        return convert_to_ticks(notated, scale.resolution)
    return stored
