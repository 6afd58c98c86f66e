"""The formats that music21 parses."""

import zlib

import pytest

from notegram.errors import NotAScore, ReadError
from notegram.readers import music21_formats
from notegram.readers.formats import parse_file
from xml_scores import build_zip, format_durations, format_pitches

CAPELLA = b"""<score xmlns="http://www.capella.de/CapXML/2.0"><systems><system><staves>
<staff layout="Voice"><voices><voice><noteObjects>
  <clefSign clef="treble"/><timeSign time="4/4"/>
  <chord><duration base="1/2"/><heads><head pitch="C5"/></heads></chord>
  <chord><duration base="1/2"/><heads><head pitch="E5"><alter step="-1"/></head></heads></chord>
</noteObjects></voice></voices></staff></staves></system></systems></score>"""

NOTEWORTHY = b"""!NoteWorthyComposer(2.0)
|AddStaff|Name:"Staff"
|Clef|Type:Treble
|Note|Dur:4th|Pos:0
|Note|Dur:Half|Pos:#1
!NoteWorthyComposer-End
"""


@pytest.mark.parametrize(
    ("format_name", "data", "expected"),
    [
        ("capella", build_zip({"score.xml": CAPELLA}), ("C4 E-4", "2 2")),  # its C5 is middle C
        ("noteworthytext", NOTEWORTHY, ("B4 C#5", "1 2")),
        ("tinynotation", b"4/4 c2 trip{d4 e f#}", ("C4 D4 E4 F#4", "2 2/3 2/3 2/3")),
        ("volpiano", b"1---c--d-e", ("C4 D4 E4", "1 1 1")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_parse_file_reads_pitches_and_durations(format_name, data, expected):
    (score,) = parse_file(data, format_name)
    assert (format_pitches(score), format_durations(score)) == expected


@pytest.mark.parametrize(
    ("format_name", "data"),
    [
        ("noteworthytext", NOTEWORTHY.replace(b"|Note|Dur:4th|", b"|RestChord|Dur:4th|Dur2:Half|")),
        ("tinynotation", b"4/4 c2 d%%"),
        ("volpiano", b"1---8--d"),
        ("capella", build_zip({"a.xml": CAPELLA.replace(b"chord>", b"unknown>", 2)})),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_parse_file_raises_when_music21_drops_notes(format_name, data):
    with pytest.raises(ReadError, match="music21 parsed only 1 of the file's 2 notes"):
        parse_file(data, format_name)


def test_parse_capella_converts_music21_exception_to_read_error():
    with pytest.raises(ReadError, match="music21 cannot parse the file as capella"):
        parse_file(build_zip({"score.xml": CAPELLA.replace(b"C5", b"H")}), "capella")


def test_parse_capella_validates_xml_before_music21():
    with pytest.raises(ReadError, match="declares entities"):
        parse_file(build_zip({"a.xml": b'<!DOCTYPE x [<!ENTITY e "x">]>' + CAPELLA}), "capella")
    with pytest.raises(NotAScore):
        parse_file(build_zip({"a.xml": b"<svg/>"}), "capella")


def test_parse_noteworthy_raises_when_decompressed_size_exceeds_limit(monkeypatch):
    monkeypatch.setattr(music21_formats, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(ReadError, match="limit of 1,000 bytes"):
        parse_file(b"[NWZ]\0" + zlib.compress(bytes(100_000)), "noteworthy")


def test_parse_volpiano_does_not_interpret_content_as_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "1---g").write_text("1---c--d-e")
    assert format_pitches(*parse_file(b"1---g", "volpiano")) == "G4"
