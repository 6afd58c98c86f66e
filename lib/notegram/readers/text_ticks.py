"""Exact integer time for formats that write note values as fractions and define no tick."""

from collections.abc import Callable
from fractions import Fraction
from math import gcd

from notegram.errors import ReadError
from notegram.limits import MAX_TICKS
from notegram.music.score import NOTE_FIELDS, Score

NOTE_WIDTH = len(NOTE_FIELDS)
ONSET = NOTE_FIELDS.index("onset")
DURATION = NOTE_FIELDS.index("duration")
FLAGS = NOTE_FIELDS.index("flags")

_INITIAL_DIVISIONS = 64 * 9 * 5 * 7


class _InexactTicksError(Exception):
    """A duration is a whole number of ticks only if the divisions are multiplied by `factor`."""

    def __init__(self, factor: int) -> None:
        self.factor = factor


def divide_ticks(numerator: int, denominator: int) -> int:
    """Return `numerator / denominator`; if it is inexact, `parse_with_exact_ticks` retries."""
    if not denominator:
        raise ReadError("a note value is divided by zero")
    ticks, remainder = divmod(numerator, denominator)
    if remainder:
        raise _InexactTicksError(denominator // gcd(remainder, denominator))
    return ticks


def convert_to_ticks(whole_notes: Fraction, divisions: int) -> int:
    """Return a length of `whole_notes` in ticks, at `divisions` ticks per quarter note."""
    return divide_ticks(4 * divisions * whole_notes.numerator, whole_notes.denominator)


def parse_with_exact_ticks[T](parse: Callable[[int], T]) -> T:
    """Return `parse(divisions)`, retrying with finer divisions until `divide_ticks` is exact."""
    divisions = _INITIAL_DIVISIONS
    while divisions <= MAX_TICKS:
        try:
            return parse(divisions)
        except _InexactTicksError as error:
            divisions *= error.factor
    raise ReadError("the note values are too fine or too varied to be timed exactly")


def set_bars(score: Score, onsets: list[int], opening_metre: Fraction) -> None:
    """Set the bars of `score`, numbered from 1, or from 0 if the first is a pickup.

    Args:
        score: The score to update.
        onsets: The onset of each bar in ticks, ascending from 0.
        opening_metre: The length of a full first bar in whole notes; 0 in free metre.
    """
    full_bar_ticks = convert_to_ticks(opening_metre, score.divisions)
    score.bar_onsets = onsets
    score.pickup_gap = max(0, full_bar_ticks - onsets[1]) if len(onsets) > 1 else 0
    first_number = 0 if score.pickup_gap else 1
    score.bar_numbers = range(first_number, first_number + len(onsets))
