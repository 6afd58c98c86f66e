"""Readers for the formats that music21 parses.

`data` is a file's content, and `encoding` its text encoding, or None to detect it.
"""

import io
import re
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout

lazy from music21 import stream
lazy from music21.capella.fromCapellaXML import CapellaImporter
lazy from music21.converter import Converter
lazy from music21.noteworthy.binaryTranslate import NWCConverter

from notegram.errors import ReadError
from notegram.limits import MAX_NOTES, MAX_UNPACKED_BYTES
from notegram.music.score import Score
from notegram.readers.decoding import decode_bytes, decode_plain_text
from notegram.readers.xml_tree import parse_xml
from notegram.readers.zip_container import extract_score
lazy from notegram.readers.music21_streams import convert_stream, count_noteheads

_COMPRESSED_NOTEWORTHY_SIGNATURE = b"[NWZ]\0"
_MAX_WARNING_COUNT = 5
_MAX_MESSAGE_LENGTH = 200

# music21 skips what it does not understand, so the notes of each file are counted independently.
_CAPELLA_NOTE = re.compile(r"<head\s")
_MUSEDATA_NOTE = re.compile(r"^[ g]?[A-G][#f]{0,2}\d +\d", re.MULTILINE)
_NOTEWORTHY_NOTE_RECORD = re.compile(r"^\|(?:Note|Chord|RestChord)\|.*", re.MULTILINE)
_NOTEWORTHY_POSITIONS = re.compile(r"\|Pos2?:([^|]+)")
_TINYNOTATION_NOTE = re.compile(r"(?<![^\s{])(?!\w+\{)[A-Ga-g]")
_VOLPIANO_NOTE = re.compile(r"[89()a-hj-sA-HJ-S]")


def parse_capella(data: bytes, encoding: str | None = None) -> list[Score]:
    """Parse a Capella `.capx` archive."""
    text = _validate_xml(extract_score(data, (".xml",)), "score", encoding)

    def create_stream() -> stream.Stream:
        importer = CapellaImporter()
        systems = importer.systemScoreFromScore(importer.parseXMLText(text))
        return importer.partScoreFromSystemScore(systems)

    return [_run_music21(create_stream, "capella", _count_matches(_CAPELLA_NOTE, text))]


def parse_musedata_stage_1(text: str) -> list[Score]:
    """Parse the decoded `text` of a stage 1 MuseData file."""
    return _parse_text(text, "musedata", _count_matches(_MUSEDATA_NOTE, text))


def parse_noteworthy(data: bytes, encoding: str | None = None) -> list[Score]:
    """Parse a binary NoteWorthy Composer file, which may be compressed."""
    converter = NWCConverter()
    converter.fileContents = _decompress_noteworthy(data)
    messages: list[str] = []
    with _capture_music21("noteworthy", messages):
        converter.parse()
        text = "\n".join(converter.dumpToNWCText())
    (score,) = _parse_text(text, "noteworthytext", _count_noteworthy_notes(text))
    score.warnings += messages
    return [score]


def parse_noteworthy_text(data: bytes, encoding: str | None = None) -> list[Score]:
    """Parse a NoteWorthy Composer text file."""
    text = decode_plain_text(data, encoding)
    return _parse_text(text, "noteworthytext", _count_noteworthy_notes(text))


def parse_tinynotation(data: bytes, encoding: str | None = None) -> list[Score]:
    """Parse a TinyNotation file."""
    text = decode_plain_text(data, encoding)
    return _parse_text(text, "tinynotation", _count_matches(_TINYNOTATION_NOTE, text))


def parse_volpiano(data: bytes, encoding: str | None = None) -> list[Score]:
    """Parse a Volpiano file."""
    text = decode_plain_text(data, encoding)
    return _parse_text(text, "volpiano", _count_matches(_VOLPIANO_NOTE, text))


def _count_matches(pattern: re.Pattern[str], text: str) -> int:
    return sum(1 for _ in pattern.finditer(text))


def _count_noteworthy_notes(text: str) -> int:
    return sum(
        len(positions.split(","))
        for record in _NOTEWORTHY_NOTE_RECORD.findall(text)
        for positions in _NOTEWORTHY_POSITIONS.findall(record)
    )


def _parse_text(text: str, format_name: str, expected_count: int) -> list[Score]:
    def create_stream() -> stream.Stream:
        # Unlike `converter.parse`, a subconverter never interprets `text` as a path or URL.
        subconverter = Converter.getSubConverterFromFormat(format_name)
        subconverter.parseData(text)
        return subconverter.stream

    return [_run_music21(create_stream, format_name, expected_count)]


def _run_music21(
    create_stream: Callable[[], stream.Stream], format_name: str, expected_count: int
) -> Score:
    """Convert the result of `create_stream`, which must have `expected_count` noteheads."""
    if expected_count > MAX_NOTES:
        raise ReadError(f"the work exceeds the limit of {MAX_NOTES:,} notes")
    messages: list[str] = []
    with _capture_music21(format_name, messages):
        root = create_stream()
        score = convert_stream(root)
    if (actual_count := count_noteheads(root)) < expected_count:
        raise ReadError(
            f"music21 parsed only {actual_count:,} of the file's {expected_count:,} notes; "
            "export the score as MusicXML, or check it for typing errors"
        )
    score.warnings += messages
    return score


@contextmanager
def _capture_music21(format_name: str, messages: list[str]) -> Iterator[None]:
    """Convert exceptions to `ReadError`, and append music21's output to `messages`."""
    output = io.StringIO()
    with (
        redirect_stderr(output),
        redirect_stdout(output),
        warnings.catch_warnings(record=True, action="always") as caught_warnings,
    ):
        try:
            yield
        except ReadError:
            raise
        except Exception as error:  # music21 raises arbitrary exception types on invalid input
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:_MAX_MESSAGE_LENGTH]
            raise ReadError(f"music21 cannot parse the file as {format_name} ({cause})") from error
    lines = output.getvalue().splitlines() + [
        str(caught.message)
        for caught in caught_warnings
        if issubclass(caught.category, UserWarning)
    ]
    lines = list(dict.fromkeys(filter(None, map(str.strip, lines))))[:_MAX_WARNING_COUNT]
    messages += [f"music21: {line[:_MAX_MESSAGE_LENGTH]}" for line in lines]


def _validate_xml(data: bytes, root_name: str, encoding: str | None) -> str:
    """Return the decoded document if it is within the limits, which music21 does not check."""
    parse_xml(data, (root_name,), encoding)
    return decode_bytes(data, encoding)


def _decompress_noteworthy(data: bytes) -> bytes:
    if not data.startswith(_COMPRESSED_NOTEWORTHY_SIGNATURE):
        return data
    decompressor = zlib.decompressobj()
    try:
        content = decompressor.decompress(
            data.removeprefix(_COMPRESSED_NOTEWORTHY_SIGNATURE), MAX_UNPACKED_BYTES
        )
    except zlib.error as error:
        raise ReadError(f"the compressed data is corrupt ({error})") from error
    # music21 would decompress a nested stream without a limit.
    if decompressor.unconsumed_tail or content.startswith(_COMPRESSED_NOTEWORTHY_SIGNATURE):
        raise ReadError(f"the decompressed file exceeds the limit of {MAX_UNPACKED_BYTES:,} bytes")
    return content
