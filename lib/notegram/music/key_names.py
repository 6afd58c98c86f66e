"""Parsing the tonics and modes that users type. This module does not import NumPy."""

import re
from typing import NamedTuple

TONIC_OFFSETS = {
    "major": 0,
    "minor": 3,
    "dorian": 2,
    "phrygian": 4,
    "lydian": -1,
    "mixolydian": 1,
    "locrian": 5,
}
"""The distance in fifths from the major tonic of a signature to the tonic of each mode."""
MODES = tuple(TONIC_OFFSETS)
MODE_SYNONYMS = {"ionian": "major", "aeolian": "minor"}
FINAL = "final"
"""The tonic that stands for the last note of each melody."""

_MODE_BY_NAME = {mode: mode for mode in MODES} | MODE_SYNONYMS
_MODE_BY_NAME |= {name[:3]: mode for name, mode in _MODE_BY_NAME.items()}
_ALTERATIONS = {"": 0, "♮": 0, "𝄪": 2, "𝄫": -2, "sharp": 1, "flat": -1}
_ALTERATIONS |= {sign * count: count for sign in "#♯" for count in (1, 2)}
_ALTERATIONS |= {sign * count: -count for sign in "b-♭" for count in (1, 2)}


class UserKey(NamedTuple):
    """The value of `--key`."""

    tonic: str
    """A name that `parse_tonic` accepts, or `FINAL`."""
    mode: str | None


def parse_tonic(text: str) -> int:
    """Return the line-of-fifths index of the tonic named by `text`, or raise `ValueError`.

    >>> [parse_tonic(name) for name in ("Bb", "B-", "B♭", "b flat", "f#")]
    [-2, -2, -2, -2, 6]
    """
    match = re.fullmatch(r"([a-g])(?:\s+|-(?=flat|sharp))?(.*)", text.strip().lower())
    if not match or match[2] not in _ALTERATIONS:
        raise ValueError(f"invalid tonic {text!r}: expected A to G, with an optional # or b")
    return "fcgdaeb".index(match[1]) - 1 + 7 * _ALTERATIONS[match[2]]


def parse_mode(text: str) -> str:
    """Return the entry of `MODES` named by `text`, or raise `ValueError`.

    >>> parse_mode(" Aeolian"), parse_mode("mix")
    ('minor', 'mixolydian')
    """
    if (mode := _MODE_BY_NAME.get(text.strip().lower())) is None:
        raise ValueError(f"invalid mode {text!r}: choose from {', '.join(MODES)}")
    return mode


def parse_key(text: str) -> UserKey:
    """Parse `text` of the form `TONIC:MODE`, `TONIC`, `final` or `final:MODE`.

    Raises:
        ValueError: The tonic or the mode is invalid.
    """
    tonic, separator, mode = (field.strip() for field in text.partition(":"))
    if tonic.lower() == FINAL:
        tonic = FINAL
    else:
        try:
            parse_tonic(tonic)
        except ValueError:
            raise ValueError(
                "expected TONIC:MODE, such as Bb:major or F#:dorian, or final"
            ) from None
    return UserKey(tonic, parse_mode(mode) if separator else None)


def get_default_mode(key: str | None, kind: str) -> str:
    """Return the default of `entropy --mode`, given the value of `--key` and the work `kind`."""
    if kind != "score":
        return "any"
    return "major" if key is None else parse_key(key).mode or "any"
