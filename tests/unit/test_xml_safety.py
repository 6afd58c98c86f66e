"""Zip containers, encodings and limits, which all XML formats share."""

import zipfile

import pytest

from notegram.errors import NotAScore, ReadError
from notegram.readers import formats, musescore, musicxml, xml_tree, zip_container
from xml_scores import (
    build_attributes,
    build_element,
    build_elements,
    build_note,
    build_partwise,
    build_zip,
    format_pitches,
)

BARS = [build_attributes() + build_note("C4", 4)]
SCORE = build_partwise(BARS)


def build_container(path):
    return build_element(
        "container", build_element("rootfiles", build_element("rootfile", full_path=path))
    )


@pytest.mark.parametrize(
    "members",
    [
        {"__MACOSX/._a.xml": "resource fork", "scores/A.XML": SCORE},
        {"META-INF/container.xml": build_container("gone.xml"), "a.musicxml": SCORE},
        {"META-INF/container.xml": build_container("b.xml"), "a.xml": "<other/>", "b.xml": SCORE},
        {"META-INF/container.xml": build_container("score"), "score": SCORE},
    ],
)
@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED])
def test_extract_score_finds_score_member(members, method):
    assert format_pitches(*musicxml.parse_musicxml(build_zip(members, method))) == "C4"


def test_extract_score_ignores_container_path_outside_archive(tmp_path):
    (tmp_path / "outside.xml").write_bytes(SCORE)
    with pytest.raises(ReadError, match="contains no score"):
        musicxml.parse_musicxml(
            build_zip({"META-INF/container.xml": build_container(tmp_path / "outside.xml")})
        )


def test_extract_score_raises_when_archive_is_corrupt():
    stored = build_zip({"a.xml": SCORE}, zipfile.ZIP_STORED)
    for corrupt in (stored[:-30], stored.replace(b">C<", b">D<")):
        with pytest.raises(ReadError, match="corrupt or truncated"):
            musicxml.parse_musicxml(corrupt)


def test_extract_score_rejects_zip_bomb_with_true_or_false_size(monkeypatch):
    monkeypatch.setattr(zip_container, "MAX_UNPACKED_BYTES", 50_000)
    bomb = build_zip({"a.xml": SCORE.ljust(100_000)})
    with pytest.raises(ReadError, match="decompresses to 100,000 bytes; the limit is 50,000"):
        musicxml.parse_musicxml(bomb)
    true_size, false_size = (size.to_bytes(4, "little") for size in (100_000, 1_000))
    with pytest.raises(ReadError, match="corrupt"):
        musicxml.parse_musicxml(bomb.replace(true_size, false_size))


def test_parse_raises_when_entities_are_declared(tmp_path):
    (tmp_path / "title.txt").write_text("Private")
    for entity in ('"ha ha"', f'SYSTEM "{(tmp_path / "title.txt").as_uri()}"'):
        doctype = f"<!DOCTYPE score-partwise [<!ENTITY e {entity}>]>".encode()
        with pytest.raises(ReadError, match="declares entities"):
            musicxml.parse_musicxml(
                doctype + build_partwise(BARS, header=build_elements(movement_title="&e;"))
            )


def test_parse_does_not_read_external_dtd(tmp_path):
    (tmp_path / "score.dtd").write_text("not a DTD <")
    doctype = f'<!DOCTYPE score-partwise SYSTEM "{(tmp_path / "score.dtd").as_uri()}">'
    assert format_pitches(*musicxml.parse_musicxml(doctype.encode() + SCORE)) == "C4"


def test_parse_raises_when_nesting_exceeds_limit():
    def build_nested(depth):
        return build_partwise(BARS, header="<a>" * (depth - 1) + "</a>" * (depth - 1))

    assert format_pitches(*musicxml.parse_musicxml(build_nested(100))) == "C4"
    for depth in (101, 500_000):
        with pytest.raises(ReadError, match="nested more than 100"):
            musicxml.parse_musicxml(build_nested(depth))


def test_parse_raises_when_node_count_exceeds_limit(monkeypatch):
    monkeypatch.setattr(xml_tree, "MAX_XML_TAGS", 3)
    assert xml_tree.parse_xml(b"<a b='1'><c/></a>").name == "a"
    for document in (b"<a b='1'><c/><c/></a>", b"<a b='1'><c d='1'/></a>"):
        with pytest.raises(ReadError, match="limit of 3 XML elements and attributes"):
            xml_tree.parse_xml(document)


def test_parse_tolerates_invalid_character_data():
    header = build_elements(movement_title="Tom & Jerry &nbsp;&#xD800;")
    (score,) = musicxml.parse_musicxml(build_partwise(BARS, header=header))
    assert score.title == "Tom & Jerry &nbsp;\N{REPLACEMENT CHARACTER}"


@pytest.mark.parametrize("parse", [musicxml.parse_musicxml, musescore.parse_musescore])
def test_parse_raises_not_a_score_for_other_root_element(parse):
    with pytest.raises(NotAScore, match="<svg>"):
        parse(b'<!DOCTYPE svg [<!ENTITY e "x">]><svg/>')


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (b"<score-partwise>\n<part>\n</score-partwise>", "mismatched tag: line 3"),
        (SCORE[:-30], "line 1"),
        (b"words", "line 1"),
        (SCORE * 2, "more than one root"),
    ],
)
def test_parse_names_cause_when_xml_is_malformed(document, cause):
    with pytest.raises(ReadError, match=f"not well-formed XML: .*{cause}") as raised:
        musicxml.parse_musicxml(document)
    assert not isinstance(raised.value, NotAScore)


@pytest.mark.parametrize(
    ("encoding", "title"),
    [("UTF-16", "Fauré"), ("ISO-8859-1", "Fauré"), ("ISO-8859-2", "Dvořák"), ("Shift_JIS", "桜")],
)
def test_parse_decodes_declared_encoding(encoding, title):
    document = build_partwise(BARS, header=build_elements(movement_title=title)).decode()
    declared = f'<?xml version="1.0" encoding="{encoding}"?>{document}'
    assert musicxml.parse_musicxml(declared.encode(encoding))[0].title == title


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize(
    ("encoding", "title"),
    [("utf-8", "Fauré"), ("utf-16-le", "Fauré"), ("cp1251", "Во поле берёза стояла")],
)
def test_parse_file_detects_and_records_undeclared_encoding(encoding, title, is_zipped):
    text = build_partwise(BARS, header=build_elements(movement_title=title)).decode()
    data = text.encode(encoding)
    (score,) = formats.parse_file(build_zip({"a.xml": data}) if is_zipped else data, "musicxml")
    assert (score.title, score.encoding) == (title, encoding)


def test_parse_uses_given_encoding_instead_of_detection():
    text = build_partwise(BARS, header=build_elements(movement_title="Šř")).decode()
    assert musicxml.parse_musicxml(text.encode("cp1250"), "cp1250")[0].title == "Šř"


def test_parse_accepts_every_well_formed_real_file(data):
    readers = dict.fromkeys(["mxl", "xml", "musicxml"], musicxml.parse_musicxml)
    readers["mscx"] = musescore.parse_musescore
    rejected = []
    for suffix, reader in readers.items():
        for path in data.rglob(f"*.{suffix}"):
            try:
                reader(path.read_bytes())
            except ReadError:
                rejected.append(path.name)
    assert rejected == ["32ad-Notations5.musicxml"]  # its tags do not match
