"""Collects the measures of a score, with the events of each layer in document order."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import chain
from xml.etree.ElementTree import Element

from notegram.readers.mei.markup import XML_ID, get_integer
from notegram.readers.mei.staves import StaffRegistry, StaffState, parse_settings
from notegram.readers.notation import apply_dots

ZERO, ONE = Fraction(0), Fraction(1)

_NOTE_VALUES = {"maxima": Fraction(32), "long": Fraction(16), "breve": Fraction(8)} | {
    str(2**exponent): Fraction(4, 2**exponent) for exponent in range(12)
}
_MAX_TUPLET_NUMBER = 1000
_MAX_MULTI_BAR_COUNT = 10_000
_REPEAT_TAGS = ("mRpt", "mRpt2", "multiRpt", "halfmRpt", "beatRpt")
_FULL_BAR_TAGS = ("mRest", "mSpace", "multiRest", "mRpt", "mRpt2", "multiRpt")


@dataclass(slots=True, eq=False)
class Event:
    """A note, chord, rest or space. Times are in quarter notes."""

    element: Element
    notes: list[Element]
    state: StaffState
    duration: Fraction
    scale: Fraction
    """The ratio of the enclosing tuplets and tremolos, which `duration` includes."""
    is_grace: bool = False
    is_flexible: bool = False
    """True for a space without a duration, which takes the time that its layer leaves free."""
    is_inherited: bool = False
    """True if the note value is a default or that of the previous event."""
    onset: Fraction = ZERO
    tied_notes: list[Element] = field(default_factory=list)
    """The notes at which a `tie` element starts."""
    octave_shift: int = 0


@dataclass(slots=True, eq=False)
class Layer:
    """One voice of one staff in one measure."""

    staff_name: str
    name: str
    state: StaffState
    """At the end of the layer."""
    events: list[Event] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Measure:
    """A measure. Times are in quarter notes."""

    element: Element
    layers: list[Layer] = field(default_factory=list)
    bar_count: int = 1
    """More than 1 for a multi-bar rest or repeat."""
    onset: Fraction = ZERO
    length: Fraction = ZERO
    metre_length: Fraction | None = None
    is_overfull: bool = False

    @property
    def is_metrical(self) -> bool:
        """False if the file states that the content need not fit the metre."""
        return self.element.get("metcon") != "false"

    def get_event_ids(self) -> dict[str, tuple[Layer, Event]]:
        """Return the layer and the event of each `xml:id` of an event or a chord's note."""
        return {
            identifier: (layer, event)
            for layer in self.layers
            for event in layer.events
            for element in (event.element, *event.notes)
            if (identifier := element.get(XML_ID))
        }


class MeasureCollector:
    """Collects `measures` and `staves`.

    Args:
        root: A `score` or `part` element.
        warnings: Receives messages about content that is ignored or inferred.
    """

    def __init__(self, root: Element, warnings: list[str]) -> None:
        self.staves = StaffRegistry()
        self.measures: list[Measure] = []
        self._warnings = warnings
        self._previous_values: dict[tuple[str, str], Fraction] = {}
        self._root = root
        self._implied_pulse_lengths: dict[str, Fraction] | None = None
        self._add_section(root)

    def _add_section(self, section: Element) -> None:
        """Add the measures below `section` in document order, so repeats are not unfolded."""
        for child in section:
            if child.tag == "measure":
                self._add_measure(child)
            elif child.tag in ("section", "ending"):
                self._add_section(child)
            else:
                self._apply_definition(child)
        if section.find("staff") is not None:  # music without bar lines
            self._add_measure(section, is_unbarred=True)

    def _apply_definition(self, element: Element, staff_name: str = "1") -> None:
        if element.tag == "scoreDef":
            self.staves.apply_score_definition(element)
        elif element.tag == "staffGrp":
            self.staves.apply_group(element)
        elif element.tag == "staffDef":
            self.staves.apply_staff_definition(element, element.get("n", staff_name))

    def _add_measure(self, element: Element, is_unbarred: bool = False) -> None:
        measure = Measure(element)
        self.measures.append(measure)
        for definition in element.iterfind("staffDef"):
            self._apply_definition(definition)
        for staff_number, staff in enumerate(element.iterfind("staff"), 1):
            staff_name = staff.get("n") or str(staff_number)
            self.staves.register_staff(staff_name)
            for definition in staff.iterfind("staffDef"):
                self._apply_definition(definition, staff_name)
            initial_state = self.staves.states[staff_name]
            for layer_number, child in enumerate(staff.iterfind("layer"), 1):
                layer = Layer(staff_name, child.get("n") or str(layer_number), initial_state)
                measure.layers.append(layer)
                self._add_events(measure, layer, child, ONE, is_grace=False)
                if layer.state is not initial_state:
                    self.staves.states[staff_name] = layer.state
        if not is_unbarred:
            states = chain(
                (layer.state for layer in measure.layers),
                self.staves.states.values(),
                [self.staves.default_state],
            )
            measure.metre_length = next(filter(None, (state.bar_length for state in states)), None)

    def _add_events(
        self, measure: Measure, layer: Layer, container: Element, scale: Fraction, is_grace: bool
    ) -> None:
        for child in container:
            match child.tag:
                case "note" | "chord" | "rest" | "space" | "tabGrp":
                    layer.events.append(self._create_event(layer, child, scale, is_grace))
                case "tuplet":
                    ratio = get_tuplet_ratio(child) or ONE
                    self._add_events(measure, layer, child, scale * ratio, is_grace)
                case "fTrem":  # both notes are written with the value of the whole tremolo
                    self._add_events(measure, layer, child, scale / 2, is_grace)
                case "graceGrp":
                    self._add_events(measure, layer, child, scale, is_grace=True)
                case "keySig" | "meterSig" | "meterSigGrp" | "clef":
                    layer.state = replace(layer.state, **parse_settings(child))
                case tag if tag in _FULL_BAR_TAGS or tag in _REPEAT_TAGS:
                    self._add_placeholder(measure, layer, child)
                case _:
                    self._add_events(measure, layer, child, scale, is_grace)

    def _add_placeholder(self, measure: Measure, layer: Layer, element: Element) -> None:
        """Add a full-bar rest or a repeat sign, whose length follows from the metre."""
        if element.tag in _REPEAT_TAGS:
            self._warnings.append("bar and beat repeat signs were not unfolded")
        if element.tag in ("multiRest", "multiRpt"):
            bar_count = get_integer(element, "num", 1, _MAX_MULTI_BAR_COUNT) or 1
            measure.bar_count = max(measure.bar_count, bar_count)
        elif element.tag == "halfmRpt":
            duration = (layer.state.bar_length or Fraction(4)) / 2
            layer.events.append(Event(element, [], layer.state, duration, ONE))
        elif element.tag == "beatRpt":
            beat_count = get_integer(element, "beatdef", 1, 64) or 1
            duration = layer.state.beat_length * beat_count
            layer.events.append(Event(element, [], layer.state, duration, ONE))

    def _get_pulse_length(self, layer: Layer) -> Fraction | None:
        """Return the unit of `dur.ppq` in quarter notes: declared, else implied by other notes."""
        if layer.state.pulses_per_quarter:
            return Fraction(1, layer.state.pulses_per_quarter)
        if self._implied_pulse_lengths is None:
            counts: defaultdict[str, Counter[Fraction]] = defaultdict(Counter)
            for staff in self._root.iter("staff"):
                for element in staff.iterfind(".//*[@dur.ppq]"):
                    pulse_count = get_integer(element, "dur.ppq", 1, 10**9)
                    if pulse_count and (value := get_note_value(element)):
                        counts[staff.get("n", "1")][value / pulse_count] += 1
            self._implied_pulse_lengths = {
                name: lengths.most_common(1)[0][0] for name, lengths in counts.items()
            }
        return self._implied_pulse_lengths.get(layer.staff_name)

    def _create_event(
        self, layer: Layer, element: Element, scale: Fraction, is_grace: bool
    ) -> Event:
        notes = list(element.iter("note"))
        event = Event(element, notes, layer.state, ZERO, scale)
        event.is_grace = is_grace or any("grace" in item.attrib for item in (element, *notes))
        if event.is_grace:
            return event
        layer_key = layer.staff_name, layer.name
        value = get_note_value(element)
        if value is None and notes:
            value = min(filter(None, map(get_note_value, notes)), default=None)
        pulse_count = get_integer(element, "dur.ppq", 1, 10**9)
        if value is None and pulse_count and (pulse_length := self._get_pulse_length(layer)):
            event.duration = pulse_count * pulse_length
            return event
        if value is None and element.tag == "space":
            event.is_flexible = True
            return event
        if value is None:
            event.is_inherited = True
            value = _NOTE_VALUES.get(layer.state.default_duration or "")
            value = value or self._previous_values.get(layer_key)
            if not value or "dur" in element.attrib:
                self._warnings.append("a missing or invalid dur was replaced")
            self._previous_values[layer_key] = value = value or ONE
            value = apply_dots(value, _count_dots(element))
        elif base_value := _NOTE_VALUES.get(element.get("dur", "")):
            self._previous_values[layer_key] = base_value
        event.duration = value if scale is ONE else value * scale
        return event


def get_note_value(element: Element) -> Fraction | None:
    """Return the dotted value of `element` in quarter notes, or None without a valid `dur`."""
    value = _NOTE_VALUES.get(element.get("dur", ""))
    if value and (dot_count := _count_dots(element)):
        return apply_dots(value, dot_count)
    return value


def _count_dots(element: Element) -> int:
    return get_integer(element, "dots", 0, 8) or len(element.findall("dot"))


def get_tuplet_ratio(element: Element) -> Fraction | None:
    """Return the factor by which a `tuplet` or `tupletSpan` scales durations, if it has one."""
    if not (count := get_integer(element, "num", 1, _MAX_TUPLET_NUMBER)):
        return None
    base = get_integer(element, "numbase", 1, _MAX_TUPLET_NUMBER)
    return Fraction(base, count) if base else get_default_ratio(count)


def get_default_ratio(count: int) -> Fraction:
    """Return the conventional ratio of a tuplet of `count` notes: 3:2, 5:4, 2:3, 4:3 and so on."""
    base = 1 << (count.bit_length() - 1)
    if base == count > 1:
        return Fraction(3, 2) if count == 2 else Fraction(3, 4)
    return Fraction(base, count)
