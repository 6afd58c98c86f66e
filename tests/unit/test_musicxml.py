"""MusicXML pitches, keys, staves and metadata. Notes are in file order."""

import pytest

from notegram.music.score import TIE_START, TIE_STOP
from notegram.readers import musicxml
from xml_scores import (
    build_attributes,
    build_backup,
    build_element,
    build_elements,
    build_key,
    build_note,
    build_partwise,
    convert_to_quarters,
    format_onsets,
    format_pitches,
    get_column,
    get_keys,
    parse_parts,
)

B_FLAT_CLARINET = build_element("transpose", build_elements(diatonic=-1, chromatic=-2))


def test_pitch_uses_alter_and_ignores_accidental():
    notes = build_note("A4", 1, accidental="sharp") + build_note("F#4", 1, accidental="natural")
    assert format_pitches(parse_parts([build_attributes() + notes])) == "A4 F#4"


def test_microtones_are_rounded_with_warning():
    sharp = build_note("F#4", 1)
    notes = [sharp.replace(">1</alter", f">{alter}</alter") for alter in (0.5, -1.5, 0.75)]
    score = parse_parts([build_attributes() + "".join(notes)])
    assert format_pitches(score) == "F4 F-4 F#4"
    assert score.warnings == ["microtones were rounded to semitones"]


def test_tie_flags_are_read_from_tie_or_tied():
    with_tie = build_note("C4", 1, '<tie type="stop"/><tie type="start"/>')
    with_tied = build_note(
        "C4",
        1,
        *(build_element("notations", build_element("tied", type=end)) for end in ("stop", "start")),
    )
    let_ring = build_note(
        "C4", 1, build_element("notations", build_element("tied", type="let-ring"))
    )
    flags = get_column(parse_parts([build_attributes() + with_tie + with_tied + let_ring]), "flags")
    assert flags == [TIE_START | TIE_STOP, TIE_START | TIE_STOP, 0]


def test_bar_numbers_follow_printed_labels():
    document = build_partwise(
        [
            build_attributes() + build_note("C4", 1),
            build_note("C4", 2),
            build_note("C4", 2),
            build_note("C4", 4),
        ]
    )
    for old, new in (("1", "0"), ("2", "1"), ("3", "X1"), ("4", "2a")):
        document = document.replace(f'number="{old}"'.encode(), f'number="{new}"'.encode())
    (score,) = musicxml.parse_musicxml(document)
    assert score.bar_numbers == [0, 1, 1, 2]
    assert convert_to_quarters(score, [*score.bar_onsets, score.pickup_gap]) == [0, 1, 3, 5, 3]


def test_transposition_applies_per_staff_from_its_position():
    down_a_third = build_element("transpose", build_elements(chromatic=-3), number=2)
    both_staves = build_note("C5", 2, staff=1) + build_note("C5", 2, staff=2)
    bars = [
        build_attributes(B_FLAT_CLARINET) + both_staves,
        build_attributes(down_a_third) + both_staves,
    ]
    score = parse_parts(bars)
    assert (format_pitches(score), format_pitches(score, "written")) == (
        "B-4 B-4 B-4 A4",
        "C5 C5 C5 C5",
    )


def test_keys_are_concert_pitch_without_repeats():
    signatures = [
        build_key(2, mode="major"),
        build_key(2, mode="major"),
        build_key(-1, mode="dorian"),
        build_key(-6),
    ]
    bars = [
        build_attributes(signature, B_FLAT_CLARINET) + build_note("C4", 4)
        for signature in signatures
    ]
    expected = [(0, 0, "major", True), (8, -3, "dorian", False), (12, 4, None, False)]
    assert get_keys(parse_parts(bars)) == expected


def test_key_is_majority_of_non_transposing_parts():
    horn = [
        build_attributes(
            build_key(0), build_element("transpose", build_elements(diatonic=-4, chromatic=-7))
        )
        + build_note("C4", 4)
    ]
    timpani, violin = (
        [build_attributes(build_key(fifths)) + build_note("C4", 4)] for fifths in (0, -3)
    )
    assert get_keys(parse_parts(horn, horn, horn, timpani, violin, violin)) == [
        (0, -3, None, False)
    ]


def test_open_key_signature_declares_no_key():
    assert (
        parse_parts([build_attributes(build_key(0, mode="none")) + build_note("C4", 4)]).keys == []
    )


@pytest.mark.parametrize(("on_tablature", "expected"), [("E3", "E3"), ("A2", "E3 A2")])
def test_tablature_staff_is_excluded_only_when_duplicate(on_tablature, expected):
    clef = build_element("clef", build_elements(sign="TAB"), number=2)
    notes = build_note("E3", 4, staff=1) + build_backup(4) + build_note(on_tablature, 4, staff=2)
    assert format_pitches(parse_parts([build_attributes(clef) + notes])) == expected


def test_header_fields_and_lyrics_are_read():
    miscellaneous = build_element(
        "miscellaneous", build_element("miscellaneous_field", "c. 1827", name="date")
    )
    creators = build_element("creator", "Müller", type="lyricist") + build_element(
        "creator", "Schubert", type="composer"
    )
    encoding = build_element("encoding", build_elements(encoding_date="2020-01-01"))
    header = build_elements(
        movement_title="Tag &amp;\n Nacht", identification=creators + encoding + miscellaneous
    )
    vocal_part = [build_attributes() + build_note("C4", 4, lyric=build_elements(text="la"))]
    score = parse_parts([build_attributes() + build_note("C3", 4)], vocal_part, header=header)
    assert (score.title, score.composer, score.year) == ("Tag & Nacht", "Schubert", 1827)
    assert score.lyric_counts == {2: 1}


def test_part_names_and_programs_are_matched_by_id():
    flute = build_elements(part_name="Flöte", midi_instrument=build_elements(midi_program=74))
    unnamed = build_elements(
        part_name="",
        score_instrument=build_elements(instrument_name="Cello"),
        midi_instrument=build_elements(midi_program=200),
    )
    definitions = build_element("score_part", unnamed, id="P1")
    definitions += build_element("score_part", flute, id="P0")
    score = parse_parts([], [], [], header=build_elements(part_list=definitions))
    assert (score.part_names, score.part_programs) == ({1: "Flöte", 2: "Cello"}, {1: 73})


@pytest.mark.parametrize(
    ("software", "expected"),
    [
        ("MuseScore 2.0.3", "C4"),
        ("MuseScore 3.4.2", "C4"),
        ("MuseScore 3.5.0", ""),
        ("MuseScore Studio 4.6.5", ""),
        ("Finale 2014 for Windows", ""),
    ],
)
def test_visible_cue_is_included_only_from_old_musescore(software, expected):
    hidden = build_note("D4", 2, "<cue/>").replace("<note>", '<note print-object="no">')
    header = build_elements(
        identification=build_elements(encoding=build_elements(software=software))
    )
    bar = build_attributes() + build_note("C4", 2, "<cue/>") + hidden
    score = parse_parts([bar], header=header)
    assert (format_pitches(score), score.warnings) == (expected, ["cue notes were excluded"])


def test_pitched_notes_are_excluded_only_while_staff_has_percussion_clef():
    percussion, treble = (
        build_element("clef", build_elements(sign=sign), number=2) for sign in ("percussion", "G")
    )
    notes = build_note("C5", 2, staff=1) + build_note("F4", 2, staff=2)
    score = parse_parts([build_attributes(percussion) + notes, build_attributes(treble) + notes])
    assert (format_pitches(score), format_onsets(score)) == ("C5 C5 F4", "0 4 6")
    assert score.warnings == ["unpitched notes were excluded"]
