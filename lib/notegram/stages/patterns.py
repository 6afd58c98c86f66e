"""Parse the search patterns of `notegram find`."""

import re
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import ClassVar

from notegram.errors import NotegramError
from notegram.music import pitch, units
from notegram.readers.text import split_words

_PITCH = re.compile(r"([a-g])(#*|[b-]*)(\d{1,2})")
_DURATION = re.compile(r"\d{1,20}(?:\.\d{0,20})?|\.\d{1,20}|\d{1,20}/[1-9]\d{0,20}")
_INTERVAL = re.compile(r"[+-]?\d{1,3}")
_TO_ASCII = str.maketrans({"♯": "#", "𝄪": "##", "♭": "b", "𝄫": "bb", "♮": "", "−": "-", "–": "-"})
_DELIMITERS = re.compile(r"[\s,;\[\]()]+")

SYNTAX_HINT = "examples: the melody 'C4 D4 E4' or '+2 +2', the g-chord '1.0:C4&1.0:E4'"


def _format_pattern(noun: str, items: tuple[str, ...], separator: str = " ") -> str:
    return f"the {noun}{'s' * (len(items) > 1)} {separator.join(items)}"


@dataclass(frozen=True)
class Melody:
    """Consecutive intervals, in any transposition."""

    kinds: ClassVar = ("score", "degrees")
    semitones: tuple[int, ...]
    steps: tuple[int, ...]
    """The same intervals in diatonic steps, for works of the kind `degrees`."""

    def __str__(self) -> str:
        return "the intervals " + " ".join(f"{size:+}" if size else "0" for size in self.semitones)


@dataclass(frozen=True)
class Notes:
    """Consecutive notes in a score's note sequence."""

    kinds: ClassVar = ("score",)
    labels: tuple[str, ...]

    def __str__(self) -> str:
        return _format_pattern("note", self.labels)


@dataclass(frozen=True)
class GChords:
    """Consecutive complete g-chords."""

    kinds: ClassVar = ("score",)
    chords: tuple[tuple[str, ...], ...]

    def __str__(self) -> str:
        return _format_pattern("g-chord", tuple(map(units.CHORD_SEPARATOR.join, self.chords)))


@dataclass(frozen=True)
class Words:
    """Consecutive words of a text, or the fragments of these words."""

    kinds: ClassVar = ("text",)
    words: tuple[str, ...]
    as_fragments: bool

    def __str__(self) -> str:
        if self.as_fragments:
            return _format_pattern("fragment", self.words, units.FRAGMENT_SEPARATOR)
        return _format_pattern("word", self.words)


@dataclass(frozen=True)
class Tokens:
    """Consecutive tokens of a token sequence, compared exactly."""

    kinds: ClassVar = ("tokens",)
    tokens: tuple[str, ...]

    def __str__(self) -> str:
        return _format_pattern("token", self.tokens)


type Pattern = Melody | Notes | GChords | Words | Tokens


def parse_pattern(text: str, unit: str | None = None) -> Pattern:
    """Parse a search pattern.

    Args:
        text: The pattern.
        unit: `melody` or a unit of the Zipf analysis. By default it is inferred from the syntax.

    Raises:
        NotegramError: `text` is empty or is not valid for `unit`.

    >>> print(parse_pattern("c4, Eb4, d4"))
    the intervals +3 -1
    >>> print(parse_pattern("1:e4 & 1/2:Bb3"))
    the g-chord 0.5:B-3&1.0:E4
    >>> print(parse_pattern("1.0:B-3"), "or", parse_pattern("1.0:B-3", "gchords"))
    the note 1.0:B-3 or the g-chord 1.0:B-3
    """
    if unit == "tokens" and text.split():
        return Tokens(tuple(text.split()))
    normalized = re.sub(r" ?([&:]) ?", r"\1", " ".join(text.lower().translate(_TO_ASCII).split()))
    items = [item for item in _DELIMITERS.split(normalized.strip("'\"")) if item]
    if not items:
        raise NotegramError(f"the pattern is empty; {SYNTAX_HINT}")
    is_text = not re.search(r"[\d&#]", normalized)
    match unit or _infer_unit(normalized, is_text):
        case "melody":
            return _parse_melody(items)
        case "words":
            return _parse_words(text, as_fragments=False)
        case "fragments":
            return _parse_words(text, as_fragments=True)
        case "ngca" if is_text:
            return _parse_words(text, as_fragments=True)
        case "gchords":
            chords = (item.split(units.CHORD_SEPARATOR) for item in items)
            return GChords(tuple(tuple(sorted(map(_parse_note, chord))) for chord in chords))
    if units.CHORD_SEPARATOR in normalized:
        raise NotegramError(f"the pattern contains &, which requires --unit gchords, not {unit}")
    return Notes(tuple(map(_parse_note, items)))


def _infer_unit(normalized: str, is_text: bool) -> str:
    if is_text:
        return "fragments" if units.FRAGMENT_SEPARATOR in normalized else "words"
    if units.CHORD_SEPARATOR in normalized:
        return "gchords"
    return "notes" if ":" in normalized else "melody"


def _parse_melody(items: list[str]) -> Melody:
    if _INTERVAL.fullmatch(items[0]):
        if invalid := [item for item in items if not _INTERVAL.fullmatch(item)]:
            raise NotegramError(f"invalid interval {invalid[0]!r}: expected semitones, as in +2 -1")
        intervals = tuple(map(int, items))
        return Melody(intervals, intervals)
    spellings = [_parse_pitch(item) for item in items]
    if len(spellings) < 2:
        raise NotegramError(
            "a melody requires at least 2 pitches; to find one note, add its duration, as in 1.0:C4"
        )
    midi_numbers = [pitch.get_midi_number(pitch.encode_pitch(*spelling)) for spelling in spellings]
    steps = [7 * octave + letter for letter, _, octave in spellings]
    return Melody(_get_differences(midi_numbers), _get_differences(steps))


def _get_differences(values: list[int]) -> tuple[int, ...]:
    return tuple(current - previous for previous, current in pairwise(values))


def _parse_pitch(text: str) -> tuple[int, int, int]:
    """Return the letter index, the alteration and the octave."""
    if not (match := _PITCH.fullmatch(text)):
        raise NotegramError(
            f"invalid pitch {text!r}: expected a name and an octave, as in C4, F#5 or Bb3"
        )
    letter, accidentals, octave = match.groups()
    alteration = len(accidentals) * (1 if "#" in accidentals else -1)
    return pitch.LETTERS.index(letter.upper()), alteration, int(octave)


def _parse_note(text: str) -> str:
    """Return the canonical label of a note."""
    duration, colon, pitch_name = text.partition(":")
    if not colon or not _DURATION.fullmatch(duration):
        raise NotegramError(
            f"invalid note {text!r}: expected quarter notes and a pitch, as in 1.0:Bb3 or 1/3:C4"
        )
    pitch_label = pitch.format_pitch(pitch.encode_pitch(*_parse_pitch(pitch_name)))
    return f"{units.format_duration(Fraction(duration))}:{pitch_label}"


def _parse_words(text: str, as_fragments: bool) -> Words:
    if re.search(r"\d", text) or not (words := split_words(text)):
        raise NotegramError(f"invalid words {text!r}: expected letters only; {SYNTAX_HINT}")
    return Words(tuple(words), as_fragments)
