"""Reads the `<attributes>` of each part: divisions, metre, key, staves and transposition."""

from bisect import bisect_right
from fractions import Fraction
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from notegram.errors import ReadError
from notegram.music import pitch
from notegram.readers.musicxml.layout import Layout
from notegram.readers.notation import (
    NONTRADITIONAL_KEY_IGNORED,
    WarningLog,
    convert_to_ticks,
    encode_transposition,
)
from notegram.readers.xml_numbers import parse_integer, parse_positive
from notegram.readers.xml_query import Fields, Query

ALL_STAVES = 0
"""In a mapping by staff number, the key for every staff that has no entry."""

_QUERY = Query(
    {
        "clef": "@number sign",
        "divisions": ".",
        "key": "@number fifths mode",
        "time": "@number beats beat-type",
        "staff-details": "@number staff-type",
        "transpose": "@number diatonic chromatic octave-change double?",
    }
)
_parse_fields = lru_cache(maxsize=1024)(_QUERY.parse_record)


class StaffContext(NamedTuple):
    """How the notes of a part are read, by staff number."""

    intervals: dict[int, int]
    """The transposition from written to sounding pitch."""
    alternate_staves: frozenset[int] = frozenset()
    percussion_staves: frozenset[int] = frozenset()

    def get_interval(self, staff: int) -> int:
        """Return the transposition of `staff`."""
        return self.intervals.get(staff, self.intervals.get(ALL_STAVES, 0))


class PartAttributes:
    """The changes of one part's attributes. Each dict is keyed by event index unless noted."""

    def __init__(self, first_event: int, resolution: int, warnings: WarningLog) -> None:
        self.divisions = {first_event: ""}
        self.contexts = [(first_event, StaffContext({}))]
        """Pairs of event index and the context from there on."""
        self.keys: dict[int, tuple[int, str]] = {}
        """The written fifths and the mode."""
        self.metres: dict[int, dict[int, int]] = {0: {}}
        """By bar index, then by staff number: the bar length in ticks, or 0 if there is none."""
        self.is_transposing = False
        self.tablature_staves: set[int] = set()
        self._current_metres: dict[int, int] = {}
        self._resolution = resolution
        self._warnings = warnings

    def apply_attribute(self, fields: Fields, event: int, bar: int) -> None:
        """Apply one child of the `<attributes>` that has the indices `event` and `bar`."""
        match fields.name:
            case "clef":
                self._apply_clef(_get_staff(fields, 1), fields.get_text("sign"), event)
            case "divisions":
                self.divisions[event] = fields.get_text(".")
            case "key" if _get_staff(fields, 1) == 1:
                self._apply_key(fields, event)
            case "time":
                self._apply_time(fields, bar)
            case "staff-details" if staff_type := fields.get_text("staff-type"):
                self._apply_staff_type(_get_staff(fields, 1), staff_type, event)
            case "transpose":
                self._apply_transposition(fields, event)

    def get_context(self, event: int) -> StaffContext:
        """Return the context after the event with index `event`."""
        return self.contexts[bisect_right(self.contexts, event, key=itemgetter(0)) - 1][1]

    def get_bar_metres(self, staff: int, bar_count: int) -> list[int]:
        """Return the metre of `staff` in each of `bar_count` bars."""
        metres: list[int] = []
        ends = [*list(self.metres)[1:], bar_count]
        for by_staff, end in zip(self.metres.values(), ends, strict=True):
            default = by_staff.get(ALL_STAVES, next(iter(by_staff.values()), 0))
            metres += [by_staff.get(staff, default)] * (end - len(metres))
        return metres

    def has_staff_metres(self) -> bool:
        """Return whether the staves ever differ in metre."""
        return any(len(set(by_staff.values())) > 1 for by_staff in self.metres.values())

    def _apply_clef(self, staff: int, sign: str, event: int) -> None:
        if sign == "TAB":
            self.tablature_staves.add(staff)
        context = self.contexts[-1][1]
        if (sign == "percussion") != (staff in context.percussion_staves):
            staves = context.percussion_staves ^ {staff}
            self.contexts.append((event, context._replace(percussion_staves=staves)))

    def _apply_staff_type(self, staff: int, staff_type: str, event: int) -> None:
        context = self.contexts[-1][1]
        if (staff_type == "alternate") != (staff in context.alternate_staves):
            staves = context.alternate_staves ^ {staff}
            self.contexts.append((event, context._replace(alternate_staves=staves)))

    def _apply_time(self, time: Fields, bar: int) -> None:
        staff, metre = _get_staff(time, ALL_STAVES), 0
        terms = tuple(zip(time.get("beats", ()), time.get("beat-type", ()), strict=False))
        try:
            metre = _compute_metre(terms, self._resolution)
        finally:  # an invalid time signature also ends the previous one
            other_staves = self._current_metres if staff != ALL_STAVES else {}
            self.metres[bar] = self._current_metres = other_staves | {staff: metre}

    def _apply_transposition(self, transpose: Fields, event: int) -> None:
        if "double" in transpose:
            self._warnings.add("the octave doubling of a part was excluded")
        semitones = parse_integer(transpose.get_text("chromatic") or "0", "<chromatic>", -60, 60)
        diatonic = transpose.get_text("diatonic") or str(round(semitones * 7 / 12))
        steps = parse_integer(diatonic, "<diatonic>", -35, 35)
        octave_change = transpose.get_text("octave-change") or "0"
        octaves = parse_integer(octave_change, "<octave-change>", -5, 5)
        interval = encode_transposition(steps + 7 * octaves, semitones + 12 * octaves)
        staff, context = _get_staff(transpose, ALL_STAVES), self.contexts[-1][1]
        other_staves = context.intervals if staff != ALL_STAVES else {}
        self.contexts.append((event, context._replace(intervals=other_staves | {staff: interval})))
        self.is_transposing |= pitch.get_fifths(interval) != 0

    def _apply_key(self, key: Fields, event: int) -> None:
        if not key.get_text("fifths"):
            self._warnings.add(NONTRADITIONAL_KEY_IGNORED)
            return
        fifths = parse_integer(key.get_text("fifths"), "<fifths>", -21, 21)
        if fifths or key.get_text("mode") != "none":  # editors write 0 and `none` for no key
            self.keys[event] = fifths, key.get_text("mode")


def read_attributes(layout: Layout, resolution: int, warnings: WarningLog) -> list[PartAttributes]:
    """Return the attributes of each part of `layout`, at `resolution` ticks per quarter note."""
    parts = [PartAttributes(start, resolution, warnings) for start in layout.part_event_starts[:-1]]
    nodes, indices = _QUERY.select_children(
        layout.document, layout.event_nodes[layout.attribute_events]
    )
    events = layout.attribute_events[indices]
    children = _QUERY.read_records(layout.document, nodes).parse_each(_parse_fields)
    for fields, event in zip(children, events.tolist(), strict=True):
        part, bar = layout.locate_event(event)
        try:
            parts[part].apply_attribute(fields, event, bar)
        except ReadError as error:
            message = f"{error}, so the <{fields.name}> was ignored"
            warnings.add_defect(message, layout.format_location(event))
    return parts


def parse_staff_number(text: str) -> int:
    """Parse the `text` of a `<staff>` element or of a `number` attribute."""
    return parse_integer(text, "a staff number", 0, 999)


def _get_staff(fields: Fields, default: int) -> int:
    text = fields.get_text("@number")
    return parse_staff_number(text) if text else default


@lru_cache(maxsize=256)
def _compute_metre(terms: tuple[tuple[str, str], ...], resolution: int) -> int:
    """Return the bar length in ticks for (beats, beat type) `terms` such as ("3+2", "8")."""
    quarters = Fraction(0)
    for beats, beat_type in terms:
        beat_count = sum(parse_positive(term.strip(), "<beats>") for term in beats.split("+"))
        quarters += 4 * beat_count / parse_positive(beat_type, "<beat-type>")
    return convert_to_ticks(quarters, resolution)
