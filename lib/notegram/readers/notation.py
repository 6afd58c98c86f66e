"""Note values, keys, the year and warning messages, shared by the readers of notation formats."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction

from notegram.errors import ReadError
from notegram.limits import MAX_TICKS
from notegram.music import pitch
from notegram.music.score import DeclaredKey
from notegram.readers.text_ticks import divide_ticks

CUES_EXCLUDED = "cue notes were excluded"
UNPITCHED_EXCLUDED = "unpitched notes were excluded"
DUPLICATE_STAFF_EXCLUDED = "the notes of a staff that duplicates another were excluded"
NOTE_EXCLUDED = "the note was excluded"
MICROTONES_ROUNDED = "microtones were rounded to semitones"
NONTRADITIONAL_KEY_IGNORED = "a non-traditional key signature was ignored"

_NAMES = "maxima long breve whole half quarter eighth 16th 32nd 64th 128th 256th 512th 1024th"
NOTE_VALUES = {name: Fraction(32, 2**index) for index, name in enumerate(_NAMES.split())}
"""The duration of each note value, in quarter notes."""
MAX_EVENT_QUARTERS = 4096
"""A longer note or jump is corrupt: this is 128 times the longest note value."""

_MODES = {"ionian": "major", "aeolian": "minor"} | {
    mode: mode
    for mode in ("major", "minor", "dorian", "phrygian", "lydian", "mixolydian", "locrian")
}
_DATE_FIELD = re.compile(r"year|date|dcterms:created|(year|date)?.?compos(ed|ition).?(year|date)?")
_YEAR = re.compile(r"(?<!\d)(1\d|20)\d\d(?!\d)", re.ASCII)
_MAX_REPORTED_DEFECTS = 5


class WarningLog:
    """The distinct warnings of one score, in the order of their first occurrence."""

    def __init__(self) -> None:
        self._messages: dict[str, str] = {}
        self._defect_count = 0

    def add(self, message: str) -> None:
        """Record `message` unless it is already recorded."""
        self._messages.setdefault(message, message)

    def add_defect(self, message: str, location: str) -> None:
        """Record the first `location` of the invalid value that `message` describes."""
        if message in self._messages:
            return
        self._defect_count += 1
        if self._defect_count <= _MAX_REPORTED_DEFECTS:
            self._messages[message] = f"{message} (first in {location})"
        else:
            self.add(f"the file has more than {_MAX_REPORTED_DEFECTS} different invalid values")

    def extend(self, other: WarningLog) -> None:
        """Record the warnings of `other` too."""
        self._messages |= other._messages

    def get_messages(self) -> list[str]:
        """Return the recorded messages."""
        return list(self._messages.values())


def convert_to_ticks(quarters: Fraction, resolution: int) -> int:
    """Convert a time to ticks exactly. Call it only under `parse_with_exact_ticks`.

    Args:
        quarters: The time in quarter notes.
        resolution: Ticks per quarter note.
    """
    return check_tick_range(divide_ticks(quarters.numerator * resolution, quarters.denominator))


def check_tick_range(ticks: int) -> int:
    """Return `ticks`, or raise `ReadError` if its magnitude exceeds `MAX_TICKS`."""
    if abs(ticks) > MAX_TICKS:
        raise ReadError(f"the music is too long: a time exceeds the limit of {MAX_TICKS:,} ticks")
    return ticks


def apply_dots(value: Fraction, dot_count: int) -> Fraction:
    """Return the duration of the note value `value` with `dot_count` augmentation dots.

    >>> apply_dots(NOTE_VALUES["half"], 2)
    Fraction(7, 2)
    """
    return value * (2 - Fraction(1, 2 ** min(dot_count, 8)))


def encode_transposition(steps: int, semitones: int) -> int:
    """Return the interval code of an instrument's transposition.

    Args:
        steps: Diatonic steps; recomputed from `semitones` if the two are inconsistent.
        semitones: Semitones from written to sounding pitch.
    """
    expected_steps = round(semitones * 7 / 12)
    is_consistent = abs(steps - expected_steps) <= 1
    return pitch.encode_interval(steps if is_consistent else expected_steps, semitones)


def create_concert_key(onset: int, fifths: int, mode: str, interval: int) -> DeclaredKey:
    """Convert a written key signature to concert pitch.

    Args:
        onset: The signature's time in ticks.
        fifths: Sharps if positive, flats if negative.
        mode: The mode's name in the file, or "".
        interval: The instrument's transposition, as an interval code.
    """
    if shift := pitch.get_fifths(interval):
        fifths += shift
        if abs(fifths) > 7:  # the part was written in the simpler of two enharmonic keys
            fifths = (fifths + 6) % 12 - 6
    return DeclaredKey(onset, fifths, _MODES.get(mode.lower()), mode.lower() == "major")


def select_majority_keys(staves: Iterable[tuple[bool, Sequence[DeclaredKey]]]) -> list[DeclaredKey]:
    """Return the sequence of key changes that most staves declare.

    Horns and trumpets often have no signature, so transposing staves count only if there are no
    others.

    Args:
        staves: For each staff, whether it transposes, and its keys at concert pitch.
    """
    counts: dict[bool, Counter[tuple[DeclaredKey, ...]]] = {False: Counter(), True: Counter()}
    for is_transposing, keys in staves:
        if keys:
            counts[is_transposing][tuple(_remove_repeated_keys(keys))] += 1
    candidates = counts[False] or counts[True]
    return list(max(candidates, key=candidates.__getitem__, default=()))


def _remove_repeated_keys(keys: Sequence[DeclaredKey]) -> list[DeclaredKey]:
    changes: list[DeclaredKey] = []
    for _, key in sorted({key.onset: key for key in keys}.items()):
        if not changes or changes[-1][1:] != key[1:]:
            changes.append(key)
    return changes


def parse_midi_program(text: str, base: int) -> int | None:
    """Return the 0-based General MIDI program that `text` counts from `base`, if it is valid."""
    program = int(text) - base if text.isdecimal() and len(text) <= 3 else -1
    return program if 0 <= program <= 127 else None


def find_composition_year(fields: Iterable[tuple[str | None, str | None]]) -> int | None:
    """Return the year of composition in the (name, value) metadata `fields`, if any.

    >>> find_composition_year([("creationDate", "2021-05-01"), ("dateComposed", "c. 1827")])
    1827
    """
    for name, value in fields:
        if _DATE_FIELD.fullmatch((name or "").lower()) and (year := _YEAR.search(value or "")):
            return int(year[0])
    return None
