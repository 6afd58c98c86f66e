"""Parsers for the cells of a note table. Each raises `ValueError` with the cause."""

import re
from fractions import Fraction

from notegram import limits
from notegram.music import key_names, pitch

_DECIMAL = re.compile(r"[-+]?(?=\.?\d)\d{0,18}(?:\.(\d{0,40}))?(?:[eE]([-+]?\d{1,3}))?", re.ASCII)
_FRACTION = re.compile(r"(-?)(?:(\d{1,15}) +)?(\d{1,16}) */ *(0*[1-9]\d{0,15})", re.ASCII)
_INTEGER = re.compile(r"([-+]?\d{1,18})(?:[.,]0*)?", re.ASCII)
_PITCH = re.compile(r"([A-Ga-g])([#♯x𝄪]{0,3}|[-b♭𝄫]{1,3}|♮)(\d|1[01])", re.ASCII)
_ALTERATIONS = {"#": 1, "♯": 1, "x": 2, "𝄪": 2, "-": -1, "b": -1, "♭": -1, "𝄫": -2, "♮": 0}

_TUPLET_FACTORS = (1, 3, 5, 7, 9, 11, 13, 15)
_MAX_ROUNDED_DENOMINATOR = 4096
_MIN_TOLERANCE = 1e-6
_FLOAT32_EPSILON = 2**-23
_MAX_QUARTERS = 10**9


def parse_time(text: str) -> Fraction:
    """Return a decimal or a fraction exactly; a rounded tuplet value becomes its fraction.

    >>> [str(parse_time(text)) for text in ("3/2", "1 1/2", "0.3333333", "0,667", "0.35")]
    ['3/2', '3/2', '1/3', '2/3', '7/20']
    """
    text = text.replace(",", ".").replace("−", "-")
    if match := _DECIMAL.fullmatch(text):
        value = float(text)
        if abs(value) > _MAX_QUARTERS:
            raise ValueError(f"exceeds the limit of {_MAX_QUARTERS:,} quarter notes")
        return _recover_fraction(value, len(match[1] or "") - int(match[2] or 0))
    if match := _FRACTION.fullmatch(text):
        magnitude = int(match[2] or 0) + Fraction(int(match[3]), int(match[4]))
        if magnitude <= _MAX_QUARTERS:
            return -magnitude if match[1] else magnitude
    raise ValueError("is not a number of quarter notes, such as 1.5 or 3/2")


def _recover_fraction(value: float, decimal_count: int) -> Fraction:
    """Return the note value that rounds or truncates to `value`, else `value` to 6 decimals."""
    if decimal_count <= 2 and abs(value * 20 - round(value * 20)) < _MIN_TOLERANCE:
        return Fraction(round(value * 20), 20)
    if (value * _MAX_ROUNDED_DENOMINATOR).is_integer():
        return Fraction(value)
    tolerances = [max(0.9 * 10.0**-decimal_count, _MIN_TOLERANCE)]
    if decimal_count > 9:  # all digits of a float, which may have been stored in 32 bits
        tolerances += [abs(value) * _FLOAT32_EPSILON + _MIN_TOLERANCE]
    for tolerance in tolerances:
        # A finer grid would contain a value within the tolerance by chance.
        max_denominator = int(min(0.1 / tolerance, _MAX_ROUNDED_DENOMINATOR))
        for factor in (factor for factor in _TUPLET_FACTORS if factor <= max_denominator):
            denominator = factor << ((max_denominator // factor).bit_length() - 1)
            numerator = round(value * denominator)
            if abs(value - numerator / denominator) < tolerance:
                return Fraction(numerator, denominator)
    return Fraction(round(value * 10**6), 10**6)


def parse_duration(text: str) -> Fraction:
    """Like `parse_time`, for a value that must not be negative."""
    if (duration := parse_time(text)) < 0:
        raise ValueError("is negative")
    return duration


def match_integer(text: str) -> int | None:
    """Return the value of an integer such as `60` or `60.0`, or None for any other text."""
    return int(match[1]) if (match := _INTEGER.fullmatch(text)) else None


def parse_bar_number(text: str) -> int:
    number = match_integer(text)
    if number is None or abs(number) > limits.MAX_BAR_NUMBER:
        raise ValueError(f"is not an integer of at most {limits.MAX_BAR_NUMBER:,}")
    return number


def parse_midi_number(text: str) -> int:
    number = match_integer(text)
    if number is None or not 0 <= number <= 127:
        raise ValueError("is not a MIDI note number, an integer from 0 to 127")
    return number


def parse_pitch(text: str) -> tuple[int, bool]:
    """Return the pitch code of a name or a MIDI number, and whether it was a name.

    >>> [pitch.format_pitch(parse_pitch(text)[0]) for text in ("Bb3", "B-3", "B♭3", "60")]
    ['B-3', 'B-3', 'B-3', 'C4']
    """
    if match_integer(text) is not None:
        return encode_unspelled(parse_midi_number(text)), False
    if not (match := _PITCH.fullmatch(text)):
        raise ValueError("is not a pitch such as C4, F#5, Bb3 or B-3; remove the rows of rests")
    letter = pitch.LETTERS.index(match[1].upper())
    alteration = sum(_ALTERATIONS[sign] for sign in match[2])
    return pitch.encode_pitch(letter, alteration, int(match[3])), True


def encode_unspelled(midi_number: int) -> int:
    """Return a pitch code for `midi_number` with a placeholder spelling."""
    return pitch.encode_interval(7 * midi_number // 12, midi_number)


def parse_tonic(text: str) -> int:
    """Return the position of a tonic on the line of fifths, where C is 0."""
    try:
        return key_names.parse_tonic(text)
    except ValueError:
        raise ValueError("is not a tonic such as C, F#, Bb or B-") from None


def parse_mode(text: str) -> str:
    try:
        return key_names.parse_mode(text)
    except ValueError:
        raise ValueError(f"is not one of {', '.join(key_names.MODES)}") from None
