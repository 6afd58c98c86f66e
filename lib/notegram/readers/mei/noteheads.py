"""Resolves the pitch and the ties of each note of a timed score."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from operator import attrgetter
from typing import NamedTuple
from xml.etree.ElementTree import Element

from notegram.music import pitch
from notegram.music.score import GRACE, TIE_START
from notegram.readers.mei.markup import XML_ID, get_integer, get_reference
from notegram.readers.mei.measures import Event, Layer, get_note_value
from notegram.readers.mei.staves import ALTERATIONS
from notegram.readers.mei.timeline import TIMESTAMP_TOLERANCE, Timeline
from notegram.readers.notation import MICROTONES_ROUNDED, UNPITCHED_EXCLUDED

_LETTER_INDICES = {letter.lower(): index for index, letter in enumerate(pitch.LETTERS)}
_OCTAVE_DISPLACEMENTS = {"8": 1, "15": 2, "22": 3}
# Quarter tones are rounded towards the natural.
_MICROTONAL_ALTERATIONS = {"su": 1, "3qs": 1, "fd": -1, "3qf": -1, "xd": 1, "xu": 2, "ffu": -1}
_MICROTONAL_ALTERATIONS |= {"ffd": -2}


class Notehead(NamedTuple):
    """Times are in quarter notes, and pitches are codes."""

    staff_name: str
    layer_name: str
    onset: Fraction
    duration: Fraction
    written: int
    sounding: int
    flags: int


def iterate_noteheads(timeline: Timeline, warnings: list[str]) -> Iterator[Notehead]:
    """Yield the pitched notes of `timeline`, whose times are set; append to `warnings`."""
    _mark_ties(timeline)
    _mark_octave_lines(timeline, warnings)
    resolver = _PitchResolver(warnings)
    for measure in timeline.measures:
        resolver.bar_alterations.clear()
        events = [(layer, event) for layer in measure.layers for event in layer.events]
        # An accidental also applies to later notes in the other layers of its staff.
        events.sort(key=lambda item: item[1].onset)
        for layer, event in events:
            for note in event.notes:
                if notehead := resolver.create_notehead(layer, event, note):
                    yield notehead


class _PitchResolver:
    def __init__(self, warnings: list[str]) -> None:
        self.bar_alterations: dict[tuple[str, int, int], int] = {}
        """The written accidentals of the current bar, by staff, letter and octave."""
        self._tied_alterations: dict[tuple[str, int, int], tuple[Fraction, int]] = {}
        """The end and the alteration of the last tied note, by staff, letter and octave."""
        self._previous_octaves: dict[tuple[str, str], int] = {}
        self._warnings = warnings

    def create_notehead(self, layer: Layer, event: Event, note: Element) -> Notehead | None:
        letter = _LETTER_INDICES.get(note.get("pname") or note.get("pname.ges", ""))
        if letter is None or event.state.is_percussion:
            self._warnings.append(UNPITCHED_EXCLUDED)
            return None
        octave = self._get_octave(layer, event, note)
        position = note.get("staff") or event.element.get("staff") or layer.staff_name
        alteration = self._get_alteration(event, note, (position, letter, octave))

        duration = event.duration
        if note is not event.element and duration and (value := get_note_value(note)):
            is_own_value = "dots" in note.attrib or note.get("dur") != event.element.get("dur")
            duration = value * event.scale if is_own_value else duration
        markers = note.get("tie") or event.element.get("tie") or ""
        is_tied = "i" in markers or "m" in markers or note in event.tied_notes
        if is_tied:
            self._tied_alterations[position, letter, octave] = event.onset + duration, alteration

        written = pitch.encode_pitch(letter, alteration, octave + event.octave_shift)
        sounding = written + event.state.transposition
        # Performed values are absolute: they include octave lines and any transposition.
        performed_octave = get_integer(note, "oct.ges", 0, 9)
        if performed_octave is not None and not event.state.transposition:
            written = sounding = pitch.encode_pitch(letter, alteration, performed_octave)
        flags = TIE_START * is_tied | GRACE * event.is_grace
        return Notehead(
            layer.staff_name, layer.name, event.onset, duration, written, sounding, flags
        )

    def _get_octave(self, layer: Layer, event: Event, note: Element) -> int:
        layer_key = layer.staff_name, layer.name
        octave = get_integer(note, "oct", 0, 9)
        if octave is None:
            candidates = (
                get_integer(note, "oct.ges", 0, 9),
                event.state.default_octave,
                self._previous_octaves.get(layer_key),
            )
            octave = next((value for value in candidates if value is not None), None)
            if octave is None or "oct" in note.attrib:
                self._warnings.append("a missing or invalid oct was replaced")
        self._previous_octaves[layer_key] = octave = 4 if octave is None else octave
        return octave

    def _get_alteration(self, event: Event, note: Element, position: tuple[str, int, int]) -> int:
        """Take the first of: performed accidental, written one, tie, bar, key signature."""
        written, performed = (
            self._parse_accidental(note, attribute) for attribute in ("accid", "accid.ges")
        )
        if written is not None:
            self.bar_alterations[position] = written
        if (stated := written if performed is None else performed) is not None:
            return stated
        if (tie := self._tied_alterations.get(position)) and tie[0] == event.onset:
            return tie[1]
        return self.bar_alterations.get(position, event.state.alterations[position[1]])

    def _parse_accidental(self, note: Element, attribute: str) -> int | None:
        name = note.get(attribute)
        if name is None and len(note):
            name = next(
                filter(None, (child.get(attribute) for child in note.iterfind("accid"))), None
            )
        if not name:
            return None
        if name not in ALTERATIONS:
            self._warnings.append(MICROTONES_ROUNDED)
        return ALTERATIONS.get(name, _MICROTONAL_ALTERATIONS.get(name, 0))


def _mark_ties(timeline: Timeline) -> None:
    for index, tie in timeline.iterate_controls("tie"):
        identifier = get_reference(tie, "startid")
        if location := timeline.find_event(index, identifier):
            event = location[2]
            notes = [note for note in event.notes if note.get(XML_ID) == identifier]
            event.tied_notes += notes or event.notes
            continue
        for layer in timeline.select_layers(index, tie):
            if (time := timeline.parse_timestamp(index, tie.get("tstamp", ""), layer)) is not None:
                for event in layer.events:
                    if event.duration and abs(event.onset - time) <= TIMESTAMP_TOLERANCE:
                        event.tied_notes = list(event.notes)


def _mark_octave_lines(timeline: Timeline, warnings: list[str]) -> None:
    """Set `octave_shift` in all layers of a line's staves, from its first to its last onset."""
    intervals: defaultdict[str, list[tuple[Fraction, Fraction, int]]] = defaultdict(list)
    for index, line in timeline.iterate_controls("octave"):
        first = timeline.find_event(index, get_reference(line, "startid"))
        last = timeline.find_event(index, get_reference(line, "endid"))
        layers = timeline.select_layers(index, line)
        if first and not (layers and "staff" in line.attrib):
            layers = [first[1]]
        start, end = (
            location[2].onset
            if location
            else timeline.parse_timestamp(index, line.get(name, ""), layers[0])
            if layers
            else None
            for location, name in ((first, "tstamp"), (last, "tstamp2"))
        )
        shift = _OCTAVE_DISPLACEMENTS.get(line.get("dis", ""))
        if start is None or end is None or not shift:
            warnings.append("an octave line without a start, an end or a size was ignored")
        elif not line.get("coll") and start <= end:  # `coll'ottava` adds notes instead
            shift *= -1 if line.get("dis.place") == "below" else 1
            for staff_name in {layer.staff_name for layer in layers}:
                intervals[staff_name].append((start, end, shift))
    events_by_staff: defaultdict[str, list[Event]] = defaultdict(list)
    for measure in timeline.measures:
        for layer in measure.layers:
            if layer.staff_name in intervals:
                events_by_staff[layer.staff_name] += layer.events
    for staff_name, events in events_by_staff.items():
        _shift_events(events, intervals[staff_name])


def _shift_events(events: list[Event], intervals: list[tuple[Fraction, Fraction, int]]) -> None:
    get_onset = attrgetter("onset")
    events.sort(key=get_onset)
    previous_end_index = 0
    for start, end, shift in sorted(intervals):
        start_index = bisect_left(events, start - TIMESTAMP_TOLERANCE, key=get_onset)
        end_index = bisect_right(events, end + TIMESTAMP_TOLERANCE, key=get_onset)
        for event in events[max(start_index, previous_end_index) : end_index]:
            event.octave_shift = shift
        previous_end_index = max(previous_end_index, end_index)
