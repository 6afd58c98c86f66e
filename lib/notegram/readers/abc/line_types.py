"""Tells ABC's fields, music code and free text apart."""

import re
from itertools import pairwise

FIELD = re.compile(r"[H-Zh-w+]:|[A-Ga-gxyz]:(?![|:])")
"""Matches a field line. `A:|` and `d::` are a note and a repeat sign."""
_NOTE_BEFORE_BAR_LINE = re.compile(r"(?!%|[A-Za-z+]:).*?[A-Ga-gz][,'0-9/)\]]* *:?\|")
_ONLY_NOTATION = re.compile(
    r"(?![A-Za-z]:)(?:\[[A-Za-z]:[^\]]*+"
    r"""|[][A-Ga-gz0-9,'/^_=()<>{}~.|:\\ -]|"[^"]*+"|![^!]*+!)++"""
)


def is_music(line: str, allow_no_bar_line: bool = False) -> bool:
    """Return whether `line`, which could be free text, is evidently music code.

    Args:
        line: A stripped line.
        allow_no_bar_line: Whether a line that has only characters of notation also counts.
    """
    return bool(
        _NOTE_BEFORE_BAR_LINE.match(line) or (allow_no_bar_line and _ONLY_NOTATION.fullmatch(line))
    )


def is_double_spaced(lines: list[str]) -> bool:
    """Return whether empty lines are the line spacing of the tune `lines`, and so do not end it."""
    start = next((index for index, line in enumerate(lines) if line[:2] == "K:"), 0)
    if start and not any(line and next_line for line, next_line in pairwise(lines[: start + 2])):
        return True
    if lines[start:].count("") < 2:
        return False
    indices = range(len(lines) - 1, start, -1)
    end = next((index for index in indices if is_music(lines[index], True)), 0)
    is_spaced = [not next_line for line, next_line in pairwise(lines[start : end + 1]) if line]
    return sum(is_spaced) > max(1, len(is_spaced) / 2)
