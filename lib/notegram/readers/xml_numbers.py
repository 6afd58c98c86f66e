"""Parses the numbers in XML fields. Each function raises `ReadError`, naming the field `label`."""

import re
from fractions import Fraction
from functools import lru_cache

from notegram.errors import ReadError

_NUMBER = re.compile(r"[+-]?(\d{1,15}(\.\d{0,30}|/0*[1-9]\d{0,14})?|\.\d{1,30})", re.ASCII)


@lru_cache(maxsize=1024)
def parse_number(text: str, label: str) -> Fraction:
    """Parse the decimal or fraction `text`.

    >>> parse_number("0.333333", "<duration>")
    Fraction(1, 3)
    """
    if not _NUMBER.fullmatch(text):
        raise ReadError(
            f"{label} is {text[:40]!r}, not a number" if text else f"{label} is missing"
        )
    if text.isdigit():  # much faster than Fraction's own parser
        return Fraction(int(text))
    return Fraction(text).limit_denominator(10_000) if "." in text else Fraction(text)


@lru_cache(maxsize=1024)
def parse_positive(text: str, label: str) -> Fraction:
    """Parse `text` as a number above 0."""
    value = parse_number(text, label)
    if value <= 0:
        raise ReadError(f"{label} is {text}, not a positive number")
    return value


@lru_cache(maxsize=1024)
def parse_integer(text: str, label: str, min_value: int, max_value: int) -> int:
    """Parse `text` as an integer from `min_value` to `max_value`, inclusive."""
    value = parse_number(text, label)
    if value.denominator != 1 or not min_value <= value <= max_value:
        raise ReadError(f"{label} is {text}, not an integer from {min_value} to {max_value}")
    return int(value)
