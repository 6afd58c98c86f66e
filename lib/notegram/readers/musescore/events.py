"""Parses the children of a voice: chords, rests, and the elements that change the position."""

from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from notegram.errors import ReadError
from notegram.readers.notation import MAX_EVENT_QUARTERS, NOTE_VALUES, apply_dots
from notegram.readers.xml_numbers import parse_integer, parse_number, parse_positive
from notegram.readers.xml_query import Fields, Query

VOICES_PER_STAFF = 4

CHORD, REST, BAR_REST, BAR_REPEAT, SHIFT, TICK, MOVE = range(7)
"""Event kinds. `SHIFT` is relative to the position, `TICK` to the score, `MOVE` to the bar."""
TUPLET, END_TUPLET, TIME_SIGNATURE, PITCH_CONTEXT, IGNORED = range(7, 12)

NOT_GRACE, GRACE_BEFORE, GRACE_AFTER = range(3)
_GRACE_MARKS = {
    **dict.fromkeys(["acciaccatura", "appoggiatura", "grace4", "grace16", "grace32"], GRACE_BEFORE),
    **dict.fromkeys(["grace8after", "grace16after", "grace32after"], GRACE_AFTER),
}

_DURATION_PATHS = "durationType dots duration duration/@z duration/@n Tuplet"
EVENT_QUERY = Query(
    {
        "Chord": f"{_DURATION_PATHS} Lyrics? small track {'? '.join(_GRACE_MARKS)}?",
        "Rest": _DURATION_PATHS,
        "Spanner": "Ottava?",
        "location": "fractions",
        "Tuplet": "@id normalNotes actualNotes Tuplet",
        "TimeSig": "sigN sigD stretchN stretchD isCourtesy",
        **dict.fromkeys(["tick", "move"], "."),
        **dict.fromkeys(["endTuplet", "RepeatMeasure", "MeasureRepeat"], ""),
        **dict.fromkeys(["KeySig", "InstrumentChange", "Ottava", "endSpanner"], ""),
    }
)


class Event(NamedTuple):
    """One child of a `<voice>`, or in version 2 of a `<Measure>`."""

    kind: int
    grace: int = NOT_GRACE
    is_small: bool = False
    has_lyric: bool = False
    voice: int = 0
    """The voice that version 2 names in a chord, or 0."""
    quarters: tuple[int, int] = (0, 1)
    """The time that a chord, rest or `SHIFT` takes before tuplets, as numerator and denominator."""
    value: Fraction = Fraction(0)
    """A `TICK` in file ticks; a `MOVE` or a time signature's written length in quarter notes."""
    ratio: tuple[int, int] = (1, 1)
    """The factor by which a tuplet or a local time signature multiplies durations."""
    tuplet_id: str = ""
    """In version 2, the id that a tuplet defines."""
    parent_tuplet_id: str = ""
    """In version 2, the tuplet that contains the event."""
    defect: str = ""


@lru_cache(maxsize=4096)
def parse_event(record: bytes) -> Event:
    """Parse an `EVENT_QUERY` record. An invalid event has no effect, and describes its `defect`."""
    fields = EVENT_QUERY.parse_record(record)
    try:
        return _parse_fields(fields)
    except ReadError as error:
        kind = TUPLET if fields.name == "Tuplet" else IGNORED  # its `<endTuplet>` still follows
        defect = f"{error}, so the <{fields.name}> was ignored"
        return Event(kind, tuplet_id=fields.get_text("@id"), defect=defect)


def parse_quarters(whole_notes: str, label: str) -> Fraction:
    """Convert the fraction `whole_notes`, 0 if empty, to quarter notes; `label` names it."""
    return 4 * parse_number(whole_notes or "0", label)


def _parse_event_quarters(whole_notes: str, label: str) -> Fraction:
    quarters = parse_quarters(whole_notes, label)
    if abs(quarters) > MAX_EVENT_QUARTERS:
        raise ReadError(f"{label} is {whole_notes}, more than {MAX_EVENT_QUARTERS} quarter notes")
    return quarters


def _parse_fields(fields: Fields) -> Event:
    match fields.name:
        case "Chord" | "Rest":
            return _parse_chord_or_rest(fields)
        case "location":
            distance = _parse_event_quarters(fields.get_text("fractions"), "<fractions>")
            return Event(SHIFT, quarters=distance.as_integer_ratio())
        case "tick":
            return Event(TICK, value=parse_number(fields.get_text("."), "<tick>"))
        case "move":
            return Event(MOVE, value=parse_quarters(fields.get_text("."), "<move>"))
        case "Tuplet":
            return _parse_tuplet(fields)
        case "endTuplet":
            return Event(END_TUPLET)
        case "TimeSig":
            is_courtesy = fields.get_text("isCourtesy") == "1"
            return Event(IGNORED) if is_courtesy else _parse_time_signature(fields)
        case "RepeatMeasure" | "MeasureRepeat":
            return Event(BAR_REPEAT)
        case "Spanner" if "Ottava" not in fields:
            return Event(IGNORED)
    return Event(PITCH_CONTEXT)


def _parse_chord_or_rest(fields: Fields) -> Event:
    grace = max(_GRACE_MARKS.get(path, NOT_GRACE) for path in fields)
    quarters = (0, 1) if grace else _parse_duration(fields)
    if quarters is None and fields.name == "Rest":
        return Event(BAR_REST)
    if quarters is None:
        raise ReadError("<durationType> is 'measure', not a note value")
    track = fields.get_text("track")
    return Event(
        kind=CHORD if fields.name == "Chord" else REST,
        grace=grace,
        is_small=fields.get_text("small") == "1",
        has_lyric="Lyrics" in fields,
        voice=parse_integer(track, "<track>", 0, 10**6) % VOICES_PER_STAFF + 1 if track else 0,
        quarters=quarters,
        parent_tuplet_id=fields.get_text("Tuplet"),
    )


def _parse_duration(fields: Fields) -> tuple[int, int] | None:
    """Prefer `<duration>` to the note value, as in a two-note tremolo; None fills the bar."""
    attributes = f"{fields.get_text('duration/@z')}/{fields.get_text('duration/@n')}".strip("/")
    explicit = fields.get_text("duration") or attributes
    if explicit and (quarters := _parse_event_quarters(explicit, "<duration>")) > 0:
        return quarters.as_integer_ratio()
    value = fields.get_text("durationType")
    if value in NOTE_VALUES:
        dot_count = parse_integer(fields.get_text("dots") or "0", "<dots>", 0, 8)
        return apply_dots(NOTE_VALUES[value], dot_count).as_integer_ratio()
    if value == "measure" or (fields.name == "Rest" and not value):
        return None
    raise ReadError(f"<durationType> is {value[:40]!r}, not a note value")


def _parse_tuplet(fields: Fields) -> Event:
    normal = parse_positive(fields.get_text("normalNotes"), "<normalNotes>")
    actual = parse_positive(fields.get_text("actualNotes"), "<actualNotes>")
    return Event(
        TUPLET,
        ratio=(normal / actual).as_integer_ratio(),
        tuplet_id=fields.get_text("@id"),
        parent_tuplet_id=fields.get_text("Tuplet"),
    )


def _parse_time_signature(fields: Fields) -> Event:
    beats = parse_positive(fields.get_text("sigN"), "<sigN>")
    quarters = 4 * beats / parse_positive(fields.get_text("sigD"), "<sigD>")
    numerator = parse_positive(fields.get_text("stretchD") or "1", "<stretchD>")
    ratio = numerator / parse_positive(fields.get_text("stretchN") or "1", "<stretchN>")
    return Event(TIME_SIGNATURE, value=quarters, ratio=ratio.as_integer_ratio())
