"""Reads the elements of a staff that affect pitch: keys, 8va lines and instrument changes."""

from bisect import bisect_right
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from notegram.array_types import IntArray
from notegram.errors import ReadError
from notegram.limits import MAX_TICKS
from notegram.music.score import DeclaredKey
from notegram.readers.musescore.events import PITCH_CONTEXT, VOICES_PER_STAFF, parse_quarters
from notegram.readers.musescore.layout import Layout
from notegram.readers.musescore.parts import Instrument, read_instrument
from notegram.readers.notation import (
    NONTRADITIONAL_KEY_IGNORED,
    WarningLog,
    convert_to_ticks,
    create_concert_key,
)
from notegram.readers.xml_numbers import parse_integer, parse_positive
from notegram.readers.xml_query import Fields, Query
from notegram.readers.xml_tree import Element

_OCTAVES_BY_NAME = {"8va": 1, "8vb": -1, "15ma": 2, "15mb": -2, "22ma": 3, "22mb": -3}
_OCTAVES = _OCTAVES_BY_NAME | {str(index): n for index, n in enumerate(_OCTAVES_BY_NAME.values())}

_QUERY = Query(
    {
        "KeySig": "concertKey accidental mode custom KeySym? CustDef? isCourtesy",
        "Spanner": "Ottava/subtype Ottava/play next/location/measures next/location/fractions",
        "Ottava": "@id subtype play",
        "endSpanner": "@id",
        "InstrumentChange": "",
    }
)
_parse_fields = lru_cache(maxsize=1024)(_QUERY.parse_record)


class Ottava(NamedTuple):
    """An octave line from the tick `start` up to, but not including, `end`."""

    start: int
    end: int
    octaves: int


class _Key(NamedTuple):
    onset: int
    fifths: int
    mode: str = ""
    is_concert: bool = False


class PitchContext:
    """The keys, octave lines and instrument changes of one staff."""

    def __init__(self, barlines: list[int], resolution: int, warnings: WarningLog) -> None:
        self.ottavas: list[Ottava] = []
        self.instruments: list[Instrument] = []
        self._keys: list[_Key] = []
        self._has_keyless_opening = False
        """An open or custom signature; having none at all means no sharps and no flats."""
        self._open_ottavas: dict[str, int] = {}
        self._barlines = barlines
        self._resolution = resolution
        self._warnings = warnings

    def apply_element(self, fields: Fields, element: Element, bar: int, onset: int) -> None:
        """Apply `element`, which has the given `fields`, `bar` index and `onset`."""
        match fields.name:
            case "KeySig" if fields.get_text("isCourtesy") != "1":
                self._add_key(fields, onset)
            case "Spanner":
                end = self._compute_spanner_end(fields, bar, onset)
                self.add_ottava(
                    onset, end, *map(fields.get_text, ("Ottava/subtype", "Ottava/play"))
                )
            case "Ottava":  # version 2, where an `<endSpanner>` with the same id ends it
                self._open_ottavas[fields.get_text("@id")] = len(self.ottavas)
                self.add_ottava(onset, MAX_TICKS, *map(fields.get_text, ("subtype", "play")))
            case "endSpanner" if fields.get_text("@id") in self._open_ottavas:
                index = self._open_ottavas.pop(fields.get_text("@id"))
                self.ottavas[index] = self.ottavas[index]._replace(end=onset)
            case "InstrumentChange" if instrument := element.find("Instrument"):
                self.instruments.append(read_instrument(instrument, onset))

    def add_ottava(self, start: int, end: int, subtype: str, play: str) -> None:
        """Add a line from `start` to `end`, given the texts of its `<subtype>` and `<play>`."""
        octaves = _OCTAVES.get(subtype or "8va", 0)
        if not octaves:
            self._warnings.add("an octave line of an unknown kind was ignored")
        self.ottavas.append(Ottava(start, end, 0 if play == "0" else octaves))

    def get_concert_keys(
        self, instruments: list[Instrument], is_concert: bool
    ) -> list[DeclaredKey]:
        """Return the keys at concert pitch. Before version 4.1 they are stored as displayed.

        Args:
            instruments: The part's instruments, sorted by onset.
            is_concert: Whether the score is displayed at concert pitch.
        """
        keys = []
        for key in self._keys if self._has_keyless_opening else [_Key(0, 0), *self._keys]:
            index = bisect_right(instruments, key.onset, lo=1, key=attrgetter("onset")) - 1
            interval = 0 if is_concert or key.is_concert else instruments[index].interval
            keys.append(create_concert_key(key.onset, key.fifths, key.mode, interval))
        return keys

    def _compute_spanner_end(self, spanner: Fields, bar: int, onset: int) -> int:
        """The end is stored as a number of bars, plus a change of the position within the bar."""
        bars = spanner.get_text("next/location/measures") or "0"
        end_bar = bar + parse_integer(bars, "<measures>", -(10**6), 10**6)
        barline = self._barlines[min(max(end_bar, 0), len(self._barlines) - 1)]
        shift = parse_quarters(spanner.get_text("next/location/fractions"), "<fractions>")
        return barline + onset - self._barlines[bar] + convert_to_ticks(shift, self._resolution)

    def _add_key(self, key: Fields, onset: int) -> None:
        mode, concert = key.get_text("mode"), key.get_text("concertKey")
        if mode == "none" or key.get_text("custom") == "1" or "KeySym" in key or "CustDef" in key:
            self._has_keyless_opening |= onset == 0
            if mode != "none":
                self._warnings.add(NONTRADITIONAL_KEY_IGNORED)
            return
        fifths = parse_integer(concert or key.get_text("accidental") or "0", "a key", -21, 21)
        self._keys.append(_Key(onset, fifths, mode, bool(concert)))


def read_staff_elements(
    layout: Layout, onsets: IntArray, contexts: list[PitchContext], warnings: WarningLog
) -> None:
    """Apply the `PITCH_CONTEXT` events of `layout`, at `onsets`, to their staff's context."""
    events = (layout.kinds == PITCH_CONTEXT).nonzero()[0]
    records = _QUERY.read_records(layout.document, layout.event_nodes[events])
    for event, fields in zip(events.tolist(), records.parse_each(_parse_fields), strict=True):
        run = layout.event_runs.item(event)
        element = Element(layout.document, layout.event_nodes.item(event))
        context = contexts[layout.run_staves.item(run)]
        try:
            context.apply_element(fields, element, layout.run_bars.item(run), onsets.item(event))
        except ReadError as error:
            message = f"{error}, so the <{fields.name}> was ignored"
            warnings.add_defect(message, layout.format_location(event))


def read_spanner_map(
    music: Element, contexts: dict[int, PitchContext], resolution: int, warnings: WarningLog
) -> None:
    """Add the octave lines that version 5 lists outside the staves.

    Args:
        music: The `<Score>` element.
        contexts: By the 0-based position of their staff in the score.
        resolution: Ticks per quarter note.
        warnings: Receives warnings.
    """
    for ottava in music.find_all("SpannerMap/Ottava"):
        try:
            track = parse_integer(ottava.find_text("track") or "0", "<track>", 0, 10**6)
            start = parse_quarters(ottava.find_text("startTick"), "<startTick>")
            end = start + 4 * parse_positive(ottava.find_text("ticks"), "<ticks>")
        except ReadError as error:
            warnings.add_defect(f"{error}, so the <Ottava> was ignored", "<SpannerMap>")
            continue
        if context := contexts.get(track // VOICES_PER_STAFF):
            times = convert_to_ticks(start, resolution), convert_to_ticks(end, resolution)
            context.add_ottava(*times, ottava.find_text("subtype"), ottava.find_text("play"))
