"""Decode bytes to text, for score files, metadata CSV files and study files."""

import codecs
import html
import re
from array import array
from typing import NamedTuple

lazy import chardet
lazy import pyarrow as pa

from notegram.errors import NotegramError, ReadError
from notegram.limits import MAX_NOTES

_DEFAULT_ENCODING = "cp1252"
_MIN_CONFIDENCE = 0.03  # Below this, chardet mistakes short Western titles for other scripts.
_MAX_SAMPLE_BYTES = 200_000
_MAX_LINE_COUNT = 2 * MAX_NOTES
_XML_DECLARATION = re.compile(rb"""<\?xml[^>]{,60}encoding=["']([\w-]{1,30})""")
_ABC_DECLARATION = re.compile(rb"abc-charset[ =]+([\w-]{1,30})")
_NON_ASCII_WORD = re.compile(rb"(?<![@-\xff])[@-\x7f]*+[\x80-\xff][@-\xff]*+")
_ANSI_ESCAPE = re.compile(r"\x1b\[[0-9;:]*[A-Za-z]")  # in text saved from a terminal
_ENTITY = re.compile(r"&#?\w{1,8};")


class DetectedEncoding(NamedTuple):
    """The result of `detect_encoding`."""

    name: str
    """A Python codec name."""
    warning: str | None = None
    """A user-facing message if the detection is unreliable."""


def normalize_encoding(name: str) -> str:
    """Return Python's canonical name of the text encoding `name`.

    >>> normalize_encoding("Windows-1251")
    'cp1251'

    Raises:
        NotegramError: If `name` is not a text encoding.
    """
    try:
        "a".encode(name)
    except LookupError, ValueError:
        raise NotegramError(
            f"unknown encoding {name!r}; use a name such as utf-8, cp1251 or shift_jis"
        ) from None
    return codecs.lookup(name).name


def detect_encoding(data: bytes) -> DetectedEncoding:
    """Return the encoding of `data`: UTF-8 if valid, else the declared one, else chardet's.

    >>> detect_encoding("T:Во поле берёза стояла".encode("cp1251")).name
    'cp1251'
    """
    has_nul = b"\0" in data  # UTF-16 without a byte order mark can be valid UTF-8.
    # chardet takes 80 ms to load and 0.2 ms per call, more than parsing a small file does.
    if not has_nul and (data.isascii() or _is_utf8(data)):
        return DetectedEncoding("utf-8")
    declaration = _XML_DECLARATION.match(data) or _ABC_DECLARATION.search(data)
    if declaration and not has_nul:
        declared = declaration[1].decode()
        # Files that declare Latin-1 use the punctuation of its Windows superset.
        if _is_decodable(data, declared) and (name := normalize_encoding(declared)) != "iso8859-1":
            return DetectedEncoding(name)
    # chardet models natural language, so notation and markup would outweigh a short title.
    non_ascii_lines = b" ".join(
        line for line in data.split(b"\n", _MAX_LINE_COUNT) if not line.isascii()
    )
    sample = data if has_nul else b" ".join(_NON_ASCII_WORD.findall(non_ascii_lines))
    result = chardet.detect(
        sample[:_MAX_SAMPLE_BYTES],
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
    )
    name = normalize_encoding(result["encoding"] or _DEFAULT_ENCODING)
    is_confident = result["confidence"] >= _MIN_CONFIDENCE
    chosen = name if is_confident else _DEFAULT_ENCODING
    if not _is_decodable(data, chosen):
        problem = f"replaced bytes that are invalid in the detected encoding {chosen}"
    elif not is_confident and sample.decode(name, "replace") != sample.decode(chosen):
        problem = f"decoded the file as {chosen}, but its encoding may be {name}"
    else:
        return DetectedEncoding(chosen)
    return DetectedEncoding(chosen, f"{problem}; set --encoding or save the file as UTF-8")


def _is_utf8(data: bytes) -> bool:
    """Validate with Arrow, which is three times as fast as decoding a large file."""
    offsets = pa.py_buffer(array("q", [0, len(data)]))
    try:
        pa.LargeStringArray.from_buffers(1, offsets, pa.py_buffer(data)).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _is_decodable(data: bytes, encoding: str) -> bool:
    try:
        data.decode(encoding)
    except LookupError, ValueError:
        return False
    return True


def decode_bytes(data: bytes, encoding: str | None = None) -> str:
    """Return the text of `data` without its byte order mark. Invalid bytes become U+FFFD.

    >>> decode_bytes("Fauré".encode("utf-16")), decode_bytes("Fauré".encode("latin-1"))
    ('Fauré', 'Fauré')

    Args:
        data: Encoded text.
        encoding: A codec name, or None to detect the encoding.
    """
    return data.decode(encoding or detect_encoding(data).name, "replace").removeprefix("\ufeff")


def check_encoding(data: bytes, encoding: str) -> None:
    """Raise `ReadError` if `data` is invalid in `encoding`, which the user specified."""
    try:
        data.decode(encoding)
    except UnicodeDecodeError as error:
        raise ReadError(
            f"the byte at offset {error.start} is invalid in encoding={encoding}; check --encoding"
        ) from None


def decode_plain_text(data: bytes, encoding: str | None = None) -> str:
    """Decode a text file, convert its line endings to LF and remove ANSI escape sequences.

    Args:
        data: The file's content.
        encoding: A codec name, or None to detect the encoding.

    Raises:
        ReadError: If the file is binary or has too many lines.
    """
    text = decode_bytes(data, encoding)
    if "\x1b" in text:
        text = _ANSI_ESCAPE.sub("", text)
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line_number = text.count("\n", 0, text.index("\0")) + 1
        raise ReadError(
            f"line {line_number}: a NUL byte, so the file is binary or its encoding was not"
            " detected; set --encoding or save the file as UTF-8"
        )
    if len(text) > _MAX_LINE_COUNT and text.count("\n") > _MAX_LINE_COUNT:
        raise ReadError(f"the file exceeds the limit of {_MAX_LINE_COUNT:,} lines")
    return text


def unescape_entities(text: str) -> str:
    """Resolve the HTML entities in `text` that end in `;`, so that `this&nothing` is unchanged."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text
