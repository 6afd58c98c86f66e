"""Reader for ABC 2.1, with the transposition modifiers of 2.2."""

import re
from itertools import pairwise

from notegram.errors import ReadError
from notegram.music.score import Score
from notegram.readers.abc import fields
from notegram.readers.abc.tune import TuneParser
from notegram.readers.decoding import decode_plain_text
from notegram.readers.text_ticks import parse_with_exact_ticks

_BLOCK_START = re.compile(r"%%begin(text|ps|svg|ml|js)\b")
# The fields and directives of the file header that every tune inherits.
_INHERITED_FIELD = re.compile(
    r"[CLMm]:|(?:%%|I: *)(propagate-accidentals|MIDI[ =]+transpose|sound |shift |abc-include)"
)


def parse_abc(data: bytes, encoding: str | None = None) -> list[Score]:
    """Return every tune of a file. An invalid tune has its `error` set.

    Args:
        data: The file's content.
        encoding: A codec name, or None to detect the encoding.
    """
    text = decode_plain_text(data, encoding).replace("\ufeff", "")
    lines = list(map(str.strip, text.split("\n")))
    if "%%begin" in text:
        _comment_out_blocks(lines)
    starts = [index for index, line in enumerate(lines) if line[:2] == "X:"]
    if not starts:  # Files with one tune often omit X:.
        if not any(line[:2] == "K:" for line in lines):
            raise ReadError("no ABC tune: no line starts with X: or K:")
        starts = [0]
    header = [
        (number, line)
        for number, line in enumerate(lines[: starts[0]], 1)
        if ":" in line[:2] or line[:2] == "%%"
    ]
    inherited_fields = _select_inherited_fields(header)
    scores = [
        _parse_tune(inherited_fields, lines[start:end], start + 1)
        for start, end in pairwise([*starts, len(lines)])
    ]
    for line_number, line in header:
        if line[:2] == "K:":
            scores[0].warnings.append(
                f"line {line_number}: ignored a tune before the first X: field"
            )
    return scores


def _comment_out_blocks(lines: list[str]) -> None:
    """Replace blocks of typeset text and drawing code with comments. An unclosed block stays."""
    start = None
    for index, line in enumerate(lines):
        if start is None and line.startswith("%%begin") and _BLOCK_START.match(line):
            start = index
        elif start is not None and line.startswith("%%end"):
            lines[start : index + 1] = ["%"] * (index + 1 - start)
            start = None


def _select_inherited_fields(header: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Return the last numbered line of each kind that `_INHERITED_FIELD` matches."""
    lines_by_name = {}
    for numbered_line in header:
        if match := _INHERITED_FIELD.match(numbered_line[1]):
            lines_by_name[match[1] or match[0]] = numbered_line
    return list(lines_by_name.values())


def _parse_tune(file_header: list[tuple[int, str]], lines: list[str], start: int) -> Score:
    while not lines[-1]:
        lines.pop()
    try:
        return parse_with_exact_ticks(
            lambda divisions: TuneParser(divisions).parse_tune(file_header, lines, start)
        )
    except ReadError as error:
        titles = (fields.unescape_text(line[2:].strip()) for line in lines if line[:2] == "T:")
        return Score(title=next(titles, None), error=str(error))
