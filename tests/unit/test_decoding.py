"""Encoding detection, and the behaviour that `formats.parse_file` gives every format."""

from itertools import islice

import numpy as np
import pytest

from bench import fuzz
from notegram.errors import NotegramError, ReadError
from notegram.readers import formats
from notegram.readers.decoding import decode_bytes

UNICODE_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32"]
TITLE_TEMPLATES = {
    "abc": "X:1\nT:{}\nM:6/8\nK:G\n" + "GAG GAB|ABA ABd|\n" * 4,
    "kern": "!!!OTL: {}\n**kern\n" + "4c\n8d\n8e-\n=1\n" * 50 + "*-\n",
}
WESTERN_TITLES = [
    *("Fauré", "Für Elise", "Rêverie", "Noël", "España", "Canção", "Così fan tutte", "La Bohème"),
    *("Sí Bheag, Sí Mhór", "Seán Ó Riada", "Polska från Småland", "O’Neill’s March", "“Air”"),
    *("Saint-Saëns", "Flûte", "Þú", "Säkkijärven polkka", "Größe", "© 1999", "Sérénade à Rosine"),
]


def parse_title(format, title, encoding, prefix=""):
    data = (prefix + TITLE_TEMPLATES[format].format(title)).encode(encoding)
    return formats.parse_file(data, format)[0]


@pytest.mark.parametrize("encoding", [*UNICODE_ENCODINGS, "cp1252"])
@pytest.mark.parametrize(
    "content", ["", "é", "%%%%%%%% ö", "€ “it’s”", "a" * 299_999 + "ñ"], ids=len
)
def test_decode_bytes_inverts_encode(content, encoding):
    assert decode_bytes(content.encode(encoding)) == content


@pytest.mark.parametrize("format", TITLE_TEMPLATES)
def test_parse_file_keeps_short_western_titles(format):
    titles = [parse_title(format, title, "cp1252").title for title in WESTERN_TITLES]
    assert titles == WESTERN_TITLES


@pytest.mark.parametrize("format", TITLE_TEMPLATES)
@pytest.mark.parametrize(
    ("title", "encoding"),
    [
        ("Во поле берёза стояла", "cp1251"),
        ("Во поле берёза стояла", "koi8-r"),
        ("さくらさくら", "cp932"),
        ("荒城の月", "cp932"),
        ("二泉映月", "gb18030"),
        ("Wlazł kotek na płotek", "cp1250"),
        ("Fauré", "utf-16-le"),
        ("Air", "utf-16-be"),
    ],
)
def test_parse_file_detects_and_records_encoding(format, title, encoding):
    score = parse_title(format, title, encoding)
    assert (score.title, score.encoding, score.warnings) == (title, encoding, [])


def test_parse_file_counts_words_of_cp1251_prose():
    (work,) = formats.parse_file("Человек очень часто читает".encode("cp1251"), "text")
    assert work.words == ["человек", "очень", "часто", "читает"]


@pytest.mark.parametrize("directive", ["%%abc-charset iso-8859-2\n", "I:abc-charset iso-8859-2\n"])
@pytest.mark.parametrize("encoding", ["iso8859-2", "utf-8"])
def test_parse_file_follows_declared_charset_unless_file_is_utf_8(directive, encoding):
    score = parse_title("abc", "Píseň", encoding, prefix=directive)
    assert (score.title, score.encoding) == ("Píseň", encoding)


def test_parse_file_warns_when_detection_is_unreliable():
    (warning,) = parse_title("abc", "Dvořák Píseň", "cp1250").warnings
    assert "may be cp1250; set --encoding" in warning


def test_parse_file_warns_when_bytes_are_replaced():
    (score,) = formats.parse_file(b"X:1\nT:A\x81\nK:C\nA", "abc")
    assert score.title == "A\ufffd"
    assert "replaced bytes" in score.warnings[0]


def test_parse_file_uses_requested_encoding():
    (score,) = formats.parse_file("X:1\nT:Ой\nK:C\nA".encode("cp1251"), "abc", "Windows-1251")
    assert (score.title, score.encoding, score.warnings) == ("Ой", "cp1251", [])


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ("utf-8", "offset 3 is invalid"),
        ("klingon", "unknown encoding"),
        ("hex", "unknown encoding"),
    ],
)
def test_parse_file_raises_when_requested_encoding_is_wrong(encoding, message):
    with pytest.raises(NotegramError, match=message):
        formats.parse_file(b"caf\xe9 au lait", "text", encoding)


def test_parse_file_raises_on_binary_data():
    with pytest.raises(ReadError, match="NUL byte"):
        formats.parse_file(bytes(range(256)), "text")


@pytest.mark.parametrize("format", ["abc", "kern", "hti", "text"])
@pytest.mark.parametrize("line_ending", ["\r\n", "\r", "\r\r\n", " \n"])
@pytest.mark.parametrize("encoding", [*UNICODE_ENCODINGS, "utf-16-le"])
def test_parse_file_ignores_line_endings_and_encoding(format, line_ending, encoding):
    def describe_works(data):
        works = formats.parse_file(data, format)
        for work in works:
            work.encoding = None
        with np.printoptions(threshold=10**6):
            return repr(works)

    original = fuzz.load_seed_files(format)[0]
    variant = original.decode().replace("\n", line_ending).encode(encoding)
    assert describe_works(variant) == describe_works(original)


@pytest.mark.parametrize("format", ["abc", "kern", "midi", "hti", "text"])
def test_readers_return_works_or_raise_read_error_on_mutated_input(format, tmp_path):
    inputs = islice(fuzz.Mutator(format, seed=0), 200)
    assert sum(fuzz.is_readable(data, format, tmp_path / "input") for data in inputs) > 10


@pytest.mark.parametrize(("file_name", "expected"), [("a.hum", "kern"), ("a.RMI", "midi")])
def test_get_format_recognizes_suffix(file_name, expected):
    assert formats.get_format(file_name) == expected
