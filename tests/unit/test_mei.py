"""The MEI reader, beyond the files in tests/cases."""

import re
import zipfile

import pytest

from notegram.errors import NotAScore, ReadError
from notegram.music.score import GRACE, TIE_START
from notegram.readers.formats import parse_file
from notegram.readers.mei import parse_mei
from notegram.readers.validation import validate_pieces
from xml_scores import format_durations, format_onsets, format_pitches, get_column

SCORE_DEFINITION = '<scoreDef meter.count="4" meter.unit="4"/>'


def expand_notes(markup):
    """Expand `[c4/8 attributes]` to a note with that pitch and `dur`."""

    def build_note(match):
        duration = f'dur="{match[3]}"' if match[3] else ""
        return f'<note pname="{match[1]}" oct="{match[2]}" {duration} {match[4]}/>'

    return re.sub(r"\[([a-g])(\d)(?:/(\w+))?([^]]*)]", build_note, markup)


def build_measure(*layers, controls="", attributes=""):
    content = "".join(f"<layer>{layer}</layer>" for layer in layers)
    return f'<measure {attributes}><staff n="1">{content}</staff>{controls}</measure>'


def build_document(body, header=""):
    return expand_notes(
        f'<mei xmlns="http://www.music-encoding.org/ns/mei"><meiHead>{header}</meiHead>'
        f"<music><body>{body}</body></music></mei>"
    ).encode()


def parse_section(*content, definition=SCORE_DEFINITION):
    body = f"<mdiv><score>{definition}<section>{''.join(content)}</section></score></mdiv>"
    (score,) = validate_pieces(parse_mei(build_document(body)))
    return score


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<app><rdg>[d4/4]</rdg><lem>[e4/4]</lem></app>", "E4"),
        ("<app><rdg>[d4/4]</rdg><rdg>[e4/4]</rdg></app>", "D4"),
        ("<choice><sic>[d4/4]</sic><corr><unclear>[e4/4]</unclear></corr></choice>", "E4"),
        ("<subst><del>[d4/4]</del><add>[e4/4]</add></subst>", "E4"),
        ("<restore><del>[d4/4]</del></restore>", "D4"),
        ('<note pname="f" oct="4" dur="4"><supplied><accid accid="s"/></supplied></note>', "F#4"),
        ('[c4/4 xml:id="a"]<note copyof="#a" oct="5"/>', "C4 C5"),
    ],
)
def test_parse_mei_reads_main_text_of_editorial_markup(markup, expected):
    assert format_pitches(parse_section(build_measure(markup))) == expected


def test_parse_mei_applies_ties_inside_copied_measure():
    original = build_measure(
        '[c4/2 xml:id="a"][c4/2]', controls='<tie startid="#a"/>', attributes='xml:id="m"'
    )
    score = parse_section(original, '<measure copyof="#m"/>')
    assert format_onsets(score) == "0 2 4 6"
    assert get_column(score, "flags") == [TIE_START, 0, TIE_START, 0]


def test_parse_mei_derives_accidentals_from_key_bar_and_tie():
    score = parse_section(
        build_measure(
            '[b4/4][b4/4 accid="n"][b3/4][f4/4 accid="s" tie="i"]', "<space dur='2'/>[b4/2]"
        ),
        build_measure('[f4/4 tie="t"][f4/4][b4/4][b4/4 accid.ges="n"]'),
        '<scoreDef><keySig><keyAccid pname="e" accid="s"/></keySig></scoreDef>',
        build_measure('[b4/4][e4/4]<keySig sig="1s"/>[f4/2]'),
        definition='<scoreDef key.sig="1f" key.mode="minor"/>',
    )
    assert format_pitches(score) == "B-4 B4 B-3 B4 F#4 F#4 F4 B-4 B4 B4 E#4 F#4"
    assert (score.keys[0].fifths, score.keys[0].mode) == (-1, "minor")


@pytest.mark.parametrize(
    "line",
    ['startid="#a" endid="#b"', 'staff="1" tstamp="3" tstamp2="1m+1"'],
    ids=["identifiers", "timestamps"],
)
def test_parse_mei_applies_octave_line_once(line):
    octave = f'<octave dis="8" dis.place="below" {line}/>'
    score = parse_section(
        build_measure('[c3/2][d3/2 xml:id="a" oct.ges="2"]', controls=octave),
        build_measure('[e3/2 xml:id="b"][f3/2]'),
    )
    assert format_pitches(score) == "C3 D2 E2 F3"


TRIPLET = '[c4/4 xml:id="a"][d4/4][e4/4 xml:id="b"]'


@pytest.mark.parametrize(
    ("markup", "span"),
    [
        (f'<tuplet num="3">{TRIPLET}</tuplet>', ""),
        (TRIPLET, 'num="3" numbase="2" startid="#a" endid="#b"'),
        (TRIPLET, 'num="3" numbase="2" plist="#a #b"'),
        (TRIPLET, 'num="3" numbase="2" staff="1" tstamp="1" tstamp2="0m+2.333"'),
        (TRIPLET, 'num="3" numbase="8" startid="#a" endid="#b"'),
        (f'<tuplet num="3" numbase="2">{TRIPLET}</tuplet>', 'num="3" startid="#a" endid="#a"'),
        ('[c4/4 tuplet="i1"][d4/4 tuplet="m1"][e4/4 tuplet="t1"]', ""),
    ],
)
def test_parse_mei_reads_each_encoding_of_a_triplet(markup, span):
    controls = f"<tupletSpan {span}/>" if span else ""
    score = parse_section(build_measure(markup + "[f4/2]", controls=controls))
    assert (format_onsets(score), score.warnings) == ("0 2/3 4/3 2", [])


@pytest.mark.parametrize(
    ("layers", "onsets", "durations"),
    [
        (["<fTrem>[c4/2][e4/2]</fTrem>[g4/2]"], "0 1 2 4", "1 1 2 4"),
        (['<chord dur="2" dots="1">[c4][e4/4]</chord>[g4/4]'], "0 0 3 4", "3 1 1 4"),
        (["<chord>[c4/2][e4/4]</chord>[g4/4]"], "0 0 1 2", "2 1 1 4"),
        (["[c4/4][d4]<chord>[e4/2]</chord>"], "0 1 2 4", "1 1 2 4"),
        (['[c4/2 dur.ppq="8"]<space dur.ppq="2"/>[d4/8][e4/4]'], "0 5/2 3 4", "2 1/2 1 4"),
        (["[c4/1]", "<space/>[d4/4]"], "0 3 4", "4 1 4"),
        (["[c4/4]", "<mRest/>"], "0 1", "1 4"),
        (["[c4/1]", '<rest dur="breve"/>'], "0 4", "4 4"),
        (["<mRpt/>"], "4", "4"),
        (["[c4/4]<beatRpt/><halfmRpt/>"], "0 4", "1 4"),
        (['[c4/1]<tuplet num="3" numbase="2">[d4/8]</tuplet>'], "0 4 4", "4 1/3 4"),
    ],
)
def test_parse_mei_times_events_and_next_bar(layers, onsets, durations):
    score = parse_section(build_measure(*layers), build_measure("[c5/1]"))
    assert (format_onsets(score), format_durations(score)) == (onsets, durations)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ('<scoreDef meter.count="3"/>', "3"),
        ('<staffDef n="1" meter.count="3+2" meter.unit="8"/>', "5/2"),
        (
            '<scoreDef><meterSigGrp func="mixed"><meterSig count="2" unit="4"/>'
            '<meterSig count="3" unit="8"/></meterSigGrp></scoreDef>',
            "7/2",
        ),
    ],
)
def test_parse_mei_gives_bar_rest_the_current_metre(change, expected):
    score = parse_section(change, build_measure("<mRest/>"), build_measure("[c4/4]"))
    assert format_onsets(score) == expected


def test_parse_mei_warns_when_notes_overfill_bar():
    score = parse_section(build_measure("[c4/1][d4/4]", attributes='n="7"'))
    assert score.warnings == ["the notes of bar 7 exceed its metre (overfull bars: 1)"]


def test_parse_mei_groups_braced_staves_and_transposes():
    definition = """<scoreDef meter.sym="common"><staffGrp>
      <staffDef n="1" keysig="2s" trans.diat="-1" trans.semi="-2">
        <label>Clarinet</label><instrDef midi.instrnum="71"/></staffDef>
      <staffGrp symbol="brace" label="Piano"><staffDef n="2"/><staffDef n="3"/></staffGrp>
      <staffDef n="4" clef.shape="perc"/>
    </staffGrp></scoreDef>"""
    layers = ['[g4/8 grace="acc"][f4/4 syl="la"]', "[e4/4]", "[c3/4]", "[c5/4]"]
    staves = "".join(f"<staff><layer>{layer}</layer></staff>" for layer in layers)
    score = parse_section(
        f'<measure n="0">{staves}</measure><measure n="1"/>', definition=definition
    )
    assert format_pitches(score, "written") == "G4 F#4 E4 C3"
    assert format_pitches(score) == "F4 E4 E4 C3"
    assert (get_column(score, "part"), get_column(score, "voice")) == ([1, 1, 2, 2], [1, 1, 1, 2])
    assert get_column(score, "flags") == [GRACE, 0, 0, 0]
    assert score.part_names == {1: "Clarinet", 2: "Piano"}
    assert (score.part_programs, score.lyric_counts) == ({1: 71}, {1: 1})
    assert [key.fifths for key in score.keys] == [0]
    assert (score.bar_numbers, score.pickup_gap) == ([0, 1], 3 * score.divisions)
    assert score.warnings == ["unpitched notes were excluded"]


def test_parse_mei_returns_one_work_per_movement_without_incipits():
    section = f"<section>{build_measure('[c4/1]')}</section>"
    header = f"""<fileDesc><titleStmt><title>Suite<titlePart>an edition</titlePart></title>
      <composer><persName>Anonymous</persName></composer></titleStmt></fileDesc>
      <workList><work><creation><date isodate="1723-05"/></creation>
      <incip><score>{section}</score></incip></work></workList>"""
    body = f"""<mdiv><mdiv label="Air"><score>{section}</score></mdiv>
      <mdiv n="2"><parts><part>{section}</part><part>{section}</part></parts></mdiv></mdiv>
      <mdiv><score><scoreDef notationtype="mensural.white"/></score></mdiv>"""
    first, second, third = parse_mei(build_document(body, header))
    assert (first.title, first.composer, first.year) == ("Suite: Air", "Anonymous", 1723)
    assert (get_column(second, "part"), format_onsets(second)) == ([1, 2], "0 0")
    assert "mensural" in third.error


def test_parse_mei_rejects_circular_and_exponential_copies():
    with pytest.raises(ReadError, match="circular"):
        parse_section(build_measure('<beam xml:id="a"><beam copyof="#a"/></beam>'))
    levels = "".join(
        f'<beam xml:id="b{level + 1}">{f'<beam copyof="#b{level}"/>' * 10}</beam>'
        for level in range(9)
    )
    with pytest.raises(ReadError, match="copyof expands to more than"):
        parse_section(build_measure(f'<beam xml:id="b0">[c4/4]</beam>{levels}'))


def test_parse_file_detects_mei_saved_as_xml():
    body = f"<mdiv><score><section>{build_measure('[c4/1]')}</section></score></mdiv>"
    assert format_pitches(*parse_file(build_document(body), "musicxml")) == "C4"


def test_parse_mei_applies_xml_limits():
    with pytest.raises(ReadError, match="declares entities"):
        parse_mei(b'<!DOCTYPE mei [<!ENTITY e "x">]><mei/>')
    with pytest.raises(NotAScore):
        parse_mei(b"<svg/>")


def test_parse_mei_reads_every_note_of_sample_encodings(data):
    with zipfile.ZipFile(data / "mei.zip") as archive:
        for name in archive.namelist():
            content = archive.read(name)
            music = re.sub(rb"(?s)<!--.*?-->", b"", content[content.index(b"<music") :])
            scores = validate_pieces(parse_mei(content))
            note_count = sum(len(get_column(score, "onset")) for score in scores)
            assert note_count >= len(re.findall(rb"<note [^>]*pname", music)), name
