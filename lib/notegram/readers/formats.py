"""The table of input formats, and the entry point for parsing a file in any of them."""

from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name
from typing import NamedTuple

from notegram import limits
from notegram.errors import NotegramError, ReadError
from notegram.readers import decoding
lazy from notegram.music.score import Piece
lazy from notegram.readers.validation import validate_pieces

type Reader = Callable[[bytes, str | None], list[Piece]]
"""Parses a file's content, given its text encoding or None if that is unknown."""

_CONTAINER_SIGNATURES = (b"PK\x03\x04", b"PAR1")  # zip and Parquet


class Format(NamedTuple):
    """An input format."""

    name: str
    suffixes: tuple[str, ...]
    """The suffixes that identify the format without `--format`."""
    reader: str
    """The `Reader` as `module:function` under `notegram.readers`, imported on first use."""
    is_collection: bool = False
    """Whether a file may hold several works."""
    is_binary: bool = False
    explicit_suffixes: tuple[str, ...] = ()
    """Further suffixes to read from a directory if `--format` selects this format."""


_FORMAT_TABLE = (
    Format("musicxml", (".musicxml", ".mxl", ".xml"), "musicxml:parse_musicxml"),
    Format("musescore", (".mscz", ".mscx"), "musescore:parse_musescore"),
    Format("kern", (".krn", ".kern", ".thm", ".hum"), "kern:parse_kern", is_collection=True),
    Format("abc", (".abc",), "abc:parse_abc", is_collection=True),
    Format("mei", (".mei",), "mei:parse_mei", is_collection=True),
    Format("capella", (".capx",), "music21_formats:parse_capella"),
    # MuseData's usual suffix, `.md`, is far more often Markdown.
    Format("musedata", (".musedata",), "musedata:parse_musedata"),
    Format("noteworthy", (".nwc",), "music21_formats:parse_noteworthy", is_binary=True),
    Format("noteworthytext", (".nwctxt",), "music21_formats:parse_noteworthy_text"),
    Format("tinynotation", (".tntxt", ".tinynotation"), "music21_formats:parse_tinynotation"),
    Format("volpiano", (".volpiano",), "music21_formats:parse_volpiano"),
    Format(
        "midi",
        (".mid", ".midi", ".kar", ".rmi"),
        "midi:parse_midi",
        is_collection=True,
        is_binary=True,
    ),
    Format(
        "notes",
        (),
        "note_table:parse_note_table",
        is_collection=True,
        explicit_suffixes=(".csv", ".tsv", ".parquet"),
    ),
    Format("hti", (".hti",), "hti:parse_hti", is_collection=True),
    Format("text", (".txt",), "text:parse_text"),
    Format(
        "tokens", (), "token_lines:parse_tokens", is_collection=True, explicit_suffixes=(".txt",)
    ),
)

FORMATS = {format.name: format for format in _FORMAT_TABLE}
"""By name, in order of preference for a piece that is saved in two formats.

MIDI follows all notation formats because it has no pitch spelling.
"""
SUFFIXES = {suffix: format.name for format in _FORMAT_TABLE for suffix in format.suffixes}


def get_format(file_name: str, requested_format: str | None = None) -> str | None:
    """Return the name of the format that a file's suffix identifies, or None.

    >>> get_format("Lieder/Erlkönig.MXL"), get_format("cover.png")
    ('musicxml', None)

    Args:
        file_name: A file name or path.
        requested_format: The value of `--format`, whose `explicit_suffixes` then also match.
    """
    suffix = file_name[file_name.rfind(".") :].lower()
    if requested_format and suffix in FORMATS[requested_format].explicit_suffixes:
        return requested_format
    return SUFFIXES.get(suffix)


def check_file_size(size: int) -> None:
    """Raise `ReadError` if `size`, in bytes, is 0 or exceeds `limits.MAX_FILE_BYTES`."""
    if size == 0:
        raise ReadError("the file is empty")
    if size > limits.MAX_FILE_BYTES:
        raise ReadError(f"the file is larger than the limit of {limits.MAX_FILE_BYTES >> 20} MiB")


def parse_file(data: bytes, format: str, encoding: str | None = None) -> list[Piece]:
    """Return the works of a file, each either valid or with its `error` set.

    Args:
        data: The file's content.
        format: A key of `FORMATS`.
        encoding: The text encoding, or None to detect it.

    Raises:
        ReadError: If no work can be parsed.
    """
    reader = _load_reader(format)
    check_file_size(len(data))
    encoding, warning = _choose_encoding(data, FORMATS[format], encoding)
    pieces = validate_pieces(reader(data, encoding))
    for piece in pieces:
        piece.encoding = piece.encoding or encoding
    if warning:
        next(piece for piece in pieces if piece.error is None).warnings.append(warning)
    return pieces


def _choose_encoding(
    data: bytes, format: Format, requested_encoding: str | None
) -> tuple[str | None, str | None]:
    """Return the encoding to pass to the reader, and a warning if its detection is unreliable."""
    encoding = requested_encoding and decoding.normalize_encoding(requested_encoding)
    if format.is_binary or data.startswith(_CONTAINER_SIGNATURES):
        return encoding, None
    if not encoding:
        return decoding.detect_encoding(data)
    decoding.check_encoding(data, encoding)
    return encoding, None


@cache
def _load_reader(format: str) -> Reader:
    if format not in FORMATS:
        raise NotegramError(f"unknown format {format!r}: choose from {', '.join(FORMATS)}")
    return resolve_name(f"notegram.readers.{FORMATS[format].reader}")
