"""Reader for Humdrum kern, with any other spines beside it."""

import re
from functools import partial

from notegram.algorithms.deferred_jit import DeferredKernel
from notegram.errors import NotAScore, ReadError
from notegram.music.score import Score
from notegram.readers.decoding import decode_plain_text, unescape_entities
from notegram.readers.kern.score_parser import PADDING, ScoreParser
from notegram.readers.text_ticks import parse_with_exact_ticks

_INTERPRETATION_COST = 12  # per byte, relative to XML
_SCORE_START = re.compile(rb"^[ \t\x1a]*+(\*\*\S{,18})", re.MULTILINE)
_HEADER_START = re.compile(rb"^[ \t\x1a]*+!!!(?:!SEGMENT|COM|OTL)", re.MULTILINE)
# A record's name may be numbered (`COM1`) and have a language (`OTL@@DE`, `OTL@EN`).
_REFERENCE = re.compile(r"!!!(?<!\S!!!)(OTL|COM|COA|ODT|PDT)[0-9]*(@@?[A-Za-z]*)?:(.*)")
_YEAR = re.compile(r"(?<![0-9])[0-9]{4}(?![0-9])|(?<![0-9/])[0-9]{3}(?![0-9?x])")


def parse_kern(data: bytes, encoding: str | None = None) -> list[Score]:
    """Return each score of a file; concatenated files have several.

    Args:
        data: The file's content.
        encoding: A codec name, or None to detect the encoding.
    """
    text = decode_plain_text(data, encoding).replace("\ufeff", "")
    code = text.removesuffix("\n").encode() + b"\n"
    DeferredKernel.input_byte_count += _INTERPRETATION_COST * len(code)
    if not (start := _SCORE_START.search(code)):
        raise ReadError("no Humdrum score: no line starts with **kern")
    if b"**kern" not in code:
        data_type = start[1].decode(errors="ignore")
        raise NotAScore(f"a Humdrum file with {data_type} but no **kern spine")
    scores: list[Score] = []
    header_start, header_line_number = 0, 1
    while start:
        header = code[header_start : start.start()]
        line_number = header_line_number + header.count(b"\n")
        score, parser = parse_with_exact_ticks(
            partial(_parse_score, code, start.start(), line_number)
        )
        footer_end = len(code)
        if start := _SCORE_START.search(code, parser.offset):
            footer_end = (_HEADER_START.search(code, parser.offset, start.start()) or start).start()
        footer = code[parser.offset : footer_end]
        _set_references(score, code[header_start:footer_end].decode())
        if number := _find_text(header, header_line_number) or _find_text(
            footer, parser.line_number
        ):
            score.warnings.append(f"line {number}: ignored text outside the spines")
        scores.append(score)
        header_start, header_line_number = footer_end, parser.line_number + footer.count(b"\n")
    return scores


def _parse_score(
    code: bytes, offset: int, line_number: int, divisions: int
) -> tuple[Score, ScoreParser]:
    parser = ScoreParser(code, offset, line_number, divisions)
    return parser.parse_score(), parser


def _find_text(code: bytes, first_line_number: int) -> int | None:
    """Return the number of the first line that is neither empty nor a comment."""
    lines = enumerate(code.decode().split("\n"), first_line_number)
    return next(
        (number for number, line in lines if line.lstrip(PADDING)[:1] not in ("", "!")), None
    )


def _set_references(score: Score, text: str) -> None:
    """Set the title, composer and year of `score` from the reference records in `text`."""
    records = [record for record in _REFERENCE.findall(text) if record[2].strip()]
    # The original language (no `@`, or `@@`) precedes translations.
    records.sort(key=lambda record: record[1].count("@") == 1)

    def get_values(*names: str) -> list[str]:
        return [record[2].strip() for name in names for record in records if record[0] == name]

    score.title = next(map(unescape_entities, get_values("OTL")), None)
    score.composer = next(map(unescape_entities, get_values("COM", "COA")), None)
    year = _YEAR.search(" ".join(get_values("ODT", "PDT")))
    score.year = int(year[0]) if year else None
