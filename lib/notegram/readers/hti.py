"""Reader for the Hymn Tune Index: one tab-separated line per phrase, in scale degrees."""

import re

from notegram.errors import ReadError
from notegram.limits import MAX_NOTES
from notegram.music.score import Degrees
from notegram.readers.decoding import decode_plain_text

_COLUMN_PATTERNS = {
    "a tune number with a dot": re.compile(r"[0-9]{1,9}\."),
    "a variant letter": re.compile(r"[A-Za-z]{0,3}"),
    "major or minor": re.compile(r"major|minor", re.IGNORECASE | re.ASCII),
    "a phrase number": re.compile(r"[0-9]{1,9}"),
    "a phrase of 1 to 7, U, D and parentheses": re.compile(r"(?:[1-7UD]|\([1-7UD]++\))++"),
}
_INITIAL_OCTAVE_OFFSET = 21
_OCTAVE_SHIFTS = {"U": 7, "D": -7, "(": 0, ")": 0}
_MAX_STEP = 70


def parse_hti(data: bytes, encoding: str | None = None) -> list[Degrees]:
    """Return the tunes in order of first appearance; each variant is a separate tune.

    Args:
        data: The file's content.
        encoding: A codec name, or None to detect the encoding.
    """
    builders: dict[tuple[int, str], _TuneBuilder] = {}
    for line_number, line in enumerate(decode_plain_text(data, encoding).split("\n"), 1):
        if not line.strip():
            continue
        try:
            tune_number, variant, mode, phrase_number, degrees = _split_columns(line)
            tune_id, mode = (int(tune_number[:-1]), variant), mode.lower()
            if tune_id not in builders:
                builders[tune_id] = _TuneBuilder(f"{tune_id[0]}{variant}", variant, mode)
            builders[tune_id].add_phrase(mode, int(phrase_number), degrees)
        except ReadError as error:
            raise ReadError(f"line {line_number}: {error}") from None
    if not builders:
        raise ReadError("the file is empty")
    return [builder.tune for builder in builders.values()]


def _split_columns(line: str) -> list[str]:
    cells = [cell.strip() for cell in line.rstrip().split("\t")]
    if len(cells) != len(_COLUMN_PATTERNS):
        raise ReadError(
            "expected 5 columns separated by tabs (tune, variant, mode, phrase, degrees),"
            f" found {len(cells)}"
        )
    for cell, (description, pattern) in zip(cells, _COLUMN_PATTERNS.items(), strict=True):
        if not pattern.fullmatch(cell):
            raise ReadError(f"{cell[:40]!r} is not {description}")
    return cells


class _TuneBuilder:
    """Accumulates the phrases of a tune. The octave set by `U` and `D` persists across phrases."""

    def __init__(self, title: str, variant: str, mode: str) -> None:
        self._steps: list[int] = []
        self._octave_offset = _INITIAL_OCTAVE_OFFSET
        self._last_phrase_number = 0
        self.tune = Degrees(title=title, variant=variant or None, mode=mode, steps=self._steps)

    def add_phrase(self, mode: str, phrase_number: int, degrees: str) -> None:
        self._validate_phrase(mode, phrase_number)
        if len(self._steps) + len(degrees) > MAX_NOTES:
            raise ReadError(f"the work exceeds the limit of {MAX_NOTES:,} notes")
        self._last_phrase_number = phrase_number
        for symbol in degrees:
            if symbol not in _OCTAVE_SHIFTS:
                self._steps.append(self._octave_offset + int(symbol))
                continue
            self._octave_offset += _OCTAVE_SHIFTS[symbol]
            if not 0 <= self._octave_offset < _MAX_STEP:
                raise ReadError(f"U and D move tune {self.tune.title} outside steps 1 to 70")

    def _validate_phrase(self, mode: str, phrase_number: int) -> None:
        title, previous = self.tune.title, self._last_phrase_number
        if mode != self.tune.mode:
            raise ReadError(f"the mode of tune {title} changes from {self.tune.mode} to {mode}")
        if self._steps and phrase_number <= previous:
            raise ReadError(f"phrase {phrase_number} of tune {title} follows phrase {previous}")
        if phrase_number > previous + 1:
            self.tune.warnings.append(f"phrase {previous + 1} is missing")
