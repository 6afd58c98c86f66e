"""The state that `scoreDef` and `staffDef` set: parts, keys, metres and transpositions."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any
from xml.etree.ElementTree import Element

from notegram.errors import ReadError
from notegram.limits import MAX_PARTS
from notegram.music.pitch import LETTERS
from notegram.readers.mei.markup import get_integer, get_text
from notegram.readers.notation import encode_transposition
from notegram.readers.text_keys import ORDER_OF_SHARPS

ALTERATIONS = {"n": 0, "s": 1, "f": -1, "ss": 2, "x": 2, "ff": -2, "nf": -1, "ns": 1}
ALTERATIONS |= {"xs": 3, "sx": 3, "ts": 3, "tf": -3}
"""In semitones, by accidental."""

_SIGNATURE = re.compile(r"(\d{1,2})([sf]?)")
_METRE_COUNT = re.compile(r"\d{1,4}(\.\d{1,4})?( *\+ *\d{1,4}){0,20}", re.ASCII)
_METRE_SYMBOLS = {"common": ("4", 4), "cut": ("2", 2)}
_MAX_KEYBOARD_STAVES = 3


@dataclass(frozen=True, slots=True)
class StaffState:
    """The settings of one staff at one point of the score."""

    alterations: tuple[int, ...] = (0,) * 7
    """The key signature, in semitones for each letter from C."""
    fifths: int | None = None
    """None if there is no signature, or a non-traditional one."""
    mode: str = ""
    beat_count: Fraction = Fraction(0)
    """0 if there is no metre."""
    beat_length: Fraction = Fraction(1)
    """In quarter notes."""
    transposition: int = 0
    is_percussion: bool = False
    pulses_per_quarter: int | None = None
    default_duration: str | None = None
    default_octave: int | None = None

    @property
    def bar_length(self) -> Fraction:
        """In quarter notes; 0 if there is no metre."""
        return self.beat_count * self.beat_length


class StaffRegistry:
    """The current state and the part of each staff, by its `n`."""

    def __init__(self) -> None:
        self.default_state = StaffState()
        self.states: dict[str, StaffState] = {}
        self.parts: dict[str, int] = {}
        self.part_names: dict[int, str] = {}
        self.part_programs: dict[int, int] = {}
        self._part_count = 0

    def apply_score_definition(self, definition: Element) -> None:
        """Apply the `scoreDef` element `definition` to all staves, then its `staffDef`s."""
        if changes := parse_settings(definition):
            self.default_state = replace(self.default_state, **changes)
            self.states = {name: replace(state, **changes) for name, state in self.states.items()}
        for group in definition.iterfind("staffGrp"):
            self.apply_group(group)

    def apply_group(self, group: Element) -> None:
        """Apply a `staffGrp`. Braced staves without their own labels form one part."""
        staves = group.findall("staffDef")
        symbol = group.get("symbol") or group.find("grpSym[@symbol='brace']") is not None
        part = None
        if (
            symbol in ("brace", True)
            and 1 < len(staves) <= _MAX_KEYBOARD_STAVES
            and not any(_get_label(staff) or staff.get("n") in self.parts for staff in staves)
        ):
            part = self._add_part()
            self._describe_part(part, group)
        for child in group:
            if child.tag == "staffGrp":
                self.apply_group(child)
            elif child.tag == "staffDef":
                name = child.get("n") or str(len(self.parts) + 1)
                self.apply_staff_definition(child, name, part)
                if len(staves) == 1 and group.find("staffGrp") is None:
                    self._describe_part(self.parts[name], group)

    def apply_staff_definition(
        self, definition: Element, name: str, part: int | None = None
    ) -> None:
        """Apply a `staffDef` to the staff `name`; a new staff joins `part`, or a new part."""
        self.register_staff(name, part)
        self.states[name] = replace(self.states[name], **parse_settings(definition))
        self._describe_part(self.parts[name], definition)

    def register_staff(self, name: str, part: int | None = None) -> None:
        if name not in self.parts:
            self.parts[name] = part or self._add_part()
            self.states[name] = self.default_state

    def _add_part(self) -> int:
        self._part_count += 1
        if self._part_count > MAX_PARTS:
            raise ReadError(f"the work exceeds the limit of {MAX_PARTS:,} parts")
        return self._part_count

    def _describe_part(self, part: int, definition: Element) -> None:
        if label := _get_label(definition):
            self.part_names.setdefault(part, label)
        for instrument in definition.iterfind("instrDef"):
            if (program := get_integer(instrument, "midi.instrnum", 0, 127)) is not None:
                self.part_programs.setdefault(part, program)


def _get_label(definition: Element) -> str | None:
    return definition.get("label", "").strip() or get_text(definition.find("label"))


def parse_settings(element: Element) -> dict[str, Any]:
    """Return the fields of `StaffState` that `element` sets.

    Args:
        element: A `scoreDef`, `staffDef`, `keySig`, `meterSig`, `meterSigGrp` or `clef`.
    """
    match element.tag:
        case "keySig":
            return _parse_key(element, element.get("sig"), element.get("mode"))
        case "meterSig":
            return _parse_metre(element, "")
        case "meterSigGrp":
            metres = list(filter(None, map(parse_settings, element.iterfind("meterSig"))))
            if metres and element.get("func") == "mixed":
                states = [StaffState(**metre) for metre in metres]
                bar_length = sum(state.bar_length for state in states)
                return metres[0] | {"beat_count": bar_length / states[0].beat_length}
            return metres[0] if metres else {}
        case "clef":
            return {"is_percussion": element.get("shape") == "perc"}
        case "scoreDef" | "staffDef":
            return _parse_definition(element)
    return {}


def _parse_definition(definition: Element) -> dict[str, Any]:
    if (notation := definition.get("notationtype", "")).startswith(("mensural", "neume")):
        raise ReadError(f"notationtype={notation[:40]!r} is not supported, only common notation")
    signature = definition.get("keysig") or definition.get("key.sig")
    settings = _parse_key(definition, signature, definition.get("key.mode"))
    settings |= _parse_metre(definition, "meter.")
    if (semitones := get_integer(definition, "trans.semi", -96, 96)) is not None:
        steps = get_integer(definition, "trans.diat", -56, 56)
        steps = round(semitones * 7 / 12) if steps is None else steps
        settings["transposition"] = encode_transposition(steps, semitones)
    if shape := definition.get("clef.shape"):
        settings["is_percussion"] = shape == "perc"
    defaults = {
        "pulses_per_quarter": get_integer(definition, "ppq", 1, 10**6),
        "default_duration": definition.get("dur.default"),
        "default_octave": get_integer(definition, "oct.default", 0, 9),
    }
    settings |= {name: value for name, value in defaults.items() if value is not None}
    for child in definition:
        if child.tag != "staffDef":
            settings |= parse_settings(child)
    return settings


def _parse_key(element: Element, signature: str | None, mode: str | None) -> dict[str, Any]:
    alterations = dict.fromkeys(LETTERS, 0)
    fifths = None
    if match := _SIGNATURE.fullmatch(signature or ""):
        fifths = int(match[1]) * (-1 if match[2] == "f" else 1)
        for index, letter in enumerate(ORDER_OF_SHARPS):
            alterations[letter] = (fifths - index + 6) // 7
    elif accidentals := element.findall("keyAccid"):
        for accidental in accidentals:
            if (letter := accidental.get("pname", "").upper()) in alterations:
                alterations[letter] = ALTERATIONS.get(accidental.get("accid", ""), 0)
    else:
        return {"mode": mode} if mode else {}
    return {"alterations": tuple(alterations.values()), "fifths": fifths, "mode": mode or ""}


def _parse_metre(element: Element, prefix: str) -> dict[str, Any]:
    """Return the count and the unit that `element` states; each may change alone."""
    count, unit = _METRE_SYMBOLS.get(element.get(f"{prefix}sym", ""), ("", 0))
    settings = {}
    if _METRE_COUNT.fullmatch(count := element.get(f"{prefix}count", count).strip()):
        settings["beat_count"] = sum(map(Fraction, count.split("+")), Fraction(0))
    if unit := get_integer(element, f"{prefix}unit", 1, 1024) or unit:
        settings["beat_length"] = Fraction(4, unit)
    return settings
