"""Reads the `<Part>` definitions: their staves, instruments, names and programs."""

import re
from itertools import islice
from typing import NamedTuple

from notegram.errors import ReadError
from notegram.readers.notation import (
    DUPLICATE_STAFF_EXCLUDED,
    WarningLog,
    encode_transposition,
    parse_midi_program,
)
from notegram.readers.xml_numbers import parse_integer
from notegram.readers.xml_tree import Element, decode_content

_SYMBOL_OR_TAG = re.compile(rb"<sym>[^<]*</sym>|<[^<>!]*>")


class Instrument(NamedTuple):
    """The instrument of a part from `onset` on."""

    onset: int
    interval: int = 0
    """From written to sounding pitch."""
    is_drum_set: bool = False


class Part(NamedTuple):
    """One part, without the staves that duplicate another."""

    staves: dict[int, Element]
    """The `<Staff>` elements that contain the music, by their 0-based position in the score."""
    instrument: Instrument
    name: str
    program: int | None


def read_parts(music: Element, warnings: WarningLog) -> list[Part]:
    """Return the parts of the `<Score>` element `music`."""
    definitions = [(part, part.find_all("Staff")) for part in music.find_all("Part")]
    contents = music.find_all("Staff")
    defined_count = sum(len(staves) for _, staves in definitions)
    if defined_count != len(contents):
        raise ReadError(f"the parts define {defined_count} staves, but there are {len(contents)}")
    positions = iter(range(len(contents)))
    parts = []
    for number, (part, staves) in enumerate(definitions, 1):
        originals = _find_original_staves(
            dict(zip(islice(positions, len(staves)), staves, strict=True))
        )
        if len(originals) < len(staves):
            warnings.add(DUPLICATE_STAFF_EXCLUDED)
        element = part.find("Instrument") or part
        try:
            instrument = read_instrument(element, onset=0)
        except ReadError as error:
            warnings.add_defect(f"{error}, so the transposition was ignored", f"part {number}")
            instrument = Instrument(onset=0)
        if all(staff.find_text("StaffType/@group") == "percussion" for staff in staves):
            instrument = instrument._replace(is_drum_set=True)
        name = read_formatted_text(element.find("longName")) or part.find_text("trackName")
        program = parse_midi_program(element.find_text("Channel/program/@value"), base=0)
        name = name or element.find_text("trackName")
        parts.append(
            Part({index: contents[index] for index in originals}, instrument, name, program)
        )
    return parts


def read_instrument(element: Element, onset: int) -> Instrument:
    """Read the `<Instrument>` `element`, which plays from `onset` on."""
    diatonic = element.find_text("transposeDiatonic") or "0"
    chromatic = element.find_text("transposeChromatic") or "0"
    steps = parse_integer(diatonic, "<transposeDiatonic>", -70, 70)
    semitones = parse_integer(chromatic, "<transposeChromatic>", -120, 120)
    is_drum_set = any(flag.text != "0" for flag in element.find_all("useDrumset"))
    return Instrument(onset, encode_transposition(steps, semitones), is_drum_set)


def read_formatted_text(element: Element | None) -> str:
    """Return the text of `element` with a space for each formatting tag and music symbol."""
    return decode_content(_SYMBOL_OR_TAG.sub(b" ", element.content)) if element else ""


def _find_original_staves(staves: dict[int, Element]) -> list[int]:
    """Return the first of each set of linked staves, which refer to each other by number or id."""
    seen_names: set[str] = set()
    originals = []
    for index, staff in staves.items():
        names = {str(index + 1), staff.find_text("eid") or str(index + 1)}
        names |= {link.text for link in staff.find_all("linkedTo")}
        if seen_names.isdisjoint(names):
            originals.append(index)
        seen_names |= names
    return originals
