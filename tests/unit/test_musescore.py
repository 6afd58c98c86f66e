"""MuseScore reading rules that tests/cases does not cover. Notes are in file order."""

from collections import Counter
from fractions import Fraction

import pytest

import notegram
from notegram.errors import ReadError
from notegram.music.score import TIE_START, TIE_STOP
from notegram.readers import musescore
from xml_scores import (
    build_element,
    build_elements,
    convert_to_quarters,
    format_durations,
    format_onsets,
    format_pitches,
    get_column,
    get_keys,
)

C4, D4, E4 = (build_elements(pitch=midi, tpc=tpc) for midi, tpc in ((60, 14), (62, 16), (64, 18)))
CLARINET = build_elements(transposeDiatonic=-1, transposeChromatic=-2)


def build_chord(note=C4, value="quarter", *extra_content):
    return build_element(
        "Chord", build_elements(durationType=value), *extra_content, build_element("Note", note)
    )


def build_bar(*elements, head="", **attributes):
    return build_element("Measure", head, build_element("voice", *elements), **attributes)


def build_time_signature(beats, unit, **extra_content):
    return build_element("TimeSig", build_elements(sigN=beats, sigD=unit, **extra_content))


def build_tuplet(actual, normal, *extra_content, **attributes):
    return build_element(
        "Tuplet",
        build_elements(actualNotes=actual, normalNotes=normal),
        *extra_content,
        **attributes,
    )


def parse_staves(*staves, version="4.20", instrument="", definitions=None, header=""):
    """Parse a score of one part; each of `staves` is its concatenated bars."""
    defined = [
        build_element("Staff", definition) for definition in definitions or [""] * len(staves)
    ]
    contents = [build_element("Staff", bars, id=number) for number, bars in enumerate(staves, 1)]
    music = build_element(
        "Score",
        header,
        build_element("Part", *defined, build_elements(Instrument=instrument)),
        *contents,
    )
    (score,) = musescore.parse_musescore(
        build_element("museScore", music, version=version).encode()
    )
    return score


def parse_version_2(*elements):
    return parse_staves(build_element("Measure", *elements), version="2.06")


def test_nested_tuplet_ratios_multiply():
    inner = build_tuplet(5, 4) + build_chord(C4, "16th") * 5 + "<endTuplet/>"
    score = parse_staves(
        build_bar(build_tuplet(3, 2), inner, build_chord(C4, "half"), "<endTuplet/>", build_chord())
    )
    assert format_durations(score) == "2/15 2/15 2/15 2/15 2/15 4/3 1"


def test_version_2_tuplets_nest_by_id():
    tuplets = build_tuplet(3, 2, id=1) + build_tuplet(5, 4, build_elements(Tuplet=1), id=2)
    inner, outer = (build_chord(C4, "quarter", build_elements(Tuplet=id)) for id in (2, 1))
    assert format_durations(parse_version_2(tuplets, inner, outer, build_chord())) == "8/15 2/3 1"


def test_version_2_tick_snaps_to_exact_time_inside_tuplet():
    septuplet = build_tuplet(7, 4, id=1) + build_chord(C4, "16th", build_elements(Tuplet=1)) * 7
    score = parse_version_2(
        septuplet, build_elements(tick=137), build_chord(D4, "quarter", build_elements(track=1))
    )
    assert (format_onsets(score).split()[-1], get_column(score, "voice")[-1]) == ("2/7", 2)


def test_grace_note_after_chord_has_onset_at_chord_end():
    graces = build_chord(D4, "eighth", "<grace8after/>") + build_chord(
        E4, "eighth", "<appoggiatura/>"
    )
    score = parse_staves(build_bar(build_chord(), graces, build_chord(C4, "half")))
    assert (format_onsets(score), format_durations(score)) == ("0 3 1 1", "1 0 0 2")


def test_note_is_cue_only_when_small_and_muted():
    small, muted = build_elements(small=1), build_elements(play=0)
    cues = build_chord(C4 + small + muted) + build_chord(C4 + muted, "quarter", small)
    score = parse_staves(build_bar(cues, build_chord(D4 + small), build_chord(E4 + muted)))
    assert (format_pitches(score), format_onsets(score)) == ("D4 E4", "2 3")
    assert score.warnings == ["cue notes were excluded"]


def test_staff_with_local_time_signature_is_stretched():
    local = build_bar(
        build_time_signature(2, 4, stretchN=2, stretchD=3), build_chord() * 2
    ) + build_bar(build_chord())
    common = build_bar(build_time_signature(6, 8), build_chord(D4)) + build_bar(build_chord(D4))
    score = parse_staves(local, common)
    assert (format_onsets(score), format_durations(score)) == ("0 3/2 3 0 3", "3/2 3/2 3/2 1 1")


@pytest.mark.parametrize(("courtesy", "last_onset"), [(0, "5"), (1, "4")])
def test_time_signature_at_bar_end_applies_to_next_bar(courtesy, last_onset):
    first = build_bar(
        build_time_signature(2, 4),
        build_chord(C4, "half"),
        build_time_signature(3, 4, isCourtesy=courtesy),
    )
    assert format_onsets(parse_staves(first + build_bar(build_chord()) * 2)) == f"0 2 {last_onset}"


def test_bar_numbers_follow_offsets_and_section_breaks():
    pickup = build_bar(
        build_time_signature(3, 4), build_chord(), head=build_elements(irregular=1), len="1/4"
    )
    last_of_section = build_bar(
        build_chord(),
        head=build_elements(noOffset=5, LayoutBreak=build_elements(subtype="section")),
    )
    score = parse_staves(
        pickup + build_bar(build_chord()) + last_of_section + build_bar(build_chord())
    )
    assert score.bar_numbers == [0, 1, 7, 1]
    assert convert_to_quarters(score, [*score.bar_onsets, score.pickup_gap]) == [0, 1, 4, 7, 2]


def test_bar_repeat_takes_one_bar_with_warning():
    score = parse_staves(
        build_bar(build_chord())
        + build_bar(build_element("MeasureRepeat"))
        + build_bar(build_chord())
    )
    assert (format_onsets(score), score.warnings) == ("0 8", ["bar-repeat signs were not unfolded"])


@pytest.mark.parametrize(("subtype", "expected"), [("8vb", "C3"), ("15ma", "C6"), ("0", "C5")])
def test_version_2_ottava_ends_at_end_spanner(subtype, expected):
    line = (
        build_element("Ottava", build_elements(subtype=subtype), id=4)
        + build_chord()
        + build_element("endSpanner", id=4)
    )
    assert (
        format_pitches(parse_version_2(build_chord(), line, build_chord())) == f"C4 {expected} C4"
    )


def test_written_pitch_follows_instrument_changes():
    to_flute = build_element("InstrumentChange", build_element("Instrument"))
    to_drums = build_element(
        "InstrumentChange", build_elements(Instrument=build_elements(useDrumset=1))
    )
    respelled = build_chord(E4 + build_elements(tpc2=8))
    score = parse_staves(
        build_bar(build_chord(), respelled, to_flute, build_chord(), to_drums, build_chord()),
        instrument=CLARINET,
    )
    assert (format_pitches(score), format_pitches(score, "written")) == ("C4 E4 C4", "D4 G-4 C4")


@pytest.mark.parametrize(("concert_pitch", "expected"), [(0, "E-4"), (1, "D#4")])
def test_untransposed_note_uses_displayed_spelling(concert_pitch, expected):
    style = build_elements(Style=build_elements(concertPitch=concert_pitch))
    assert (
        format_pitches(
            parse_staves(
                build_bar(build_chord(build_elements(pitch=63, tpc=23, tpc2=11))), header=style
            )
        )
        == expected
    )


def test_spelling_is_replaced_when_inconsistent_with_pitch():
    score = parse_staves(
        build_bar(
            build_chord(build_elements(pitch=61, tpc=14)), build_chord(build_elements(pitch=70))
        )
    )
    assert format_pitches(score) == "C#4 B-4"
    assert "spelling" in score.warnings[0]


@pytest.mark.parametrize(
    ("signature", "expected"),
    [
        (build_elements(accidental=1), [(0, -1, None, False)]),
        (build_elements(concertKey=-1, actualKey=1, mode="minor"), [(0, -1, "minor", False)]),
        (build_elements(concertKey=0, custom=1, mode="none"), []),
    ],
)
def test_keys_are_concert_pitch(signature, expected):
    assert (
        get_keys(
            parse_staves(
                build_bar(build_elements(KeySig=signature), build_chord()), instrument=CLARINET
            )
        )
        == expected
    )


def test_missing_key_signature_means_zero_fifths():
    score = parse_staves(
        build_bar(build_chord())
        + build_bar(build_elements(KeySig=build_elements(concertKey=2)), build_chord())
    )
    assert get_keys(score) == [(0, 0, None, False), (4, 2, None, False)]


@pytest.mark.parametrize(
    "definitions",
    [
        [build_elements(linkedTo=2), build_elements(linkedTo=1)],
        [build_elements(eid="a"), build_elements(eid="b", linkedTo="a")],
        [build_elements(eid="a", linkedTo="b"), build_elements(eid="b")],
    ],
)
def test_linked_duplicate_staff_is_excluded(definitions):
    assert (
        format_pitches(
            parse_staves(
                build_bar(build_chord()), build_bar(build_chord()), definitions=definitions
            )
        )
        == "C4"
    )


def test_title_falls_back_to_frame_text():
    frame = build_elements(
        VBox=build_elements(
            Text=build_elements(style="Title", text="<b>Tag</b> &amp; <i>Nacht</i>")
        )
    )
    meta = {"workTitle": "", "composer": "Lang", "creationDate": "2020-01-01"}
    header = "".join(build_element("metaTag", value, name=name) for name, value in meta.items())
    score = parse_staves(
        frame
        + build_bar(build_chord(C4, "quarter", build_elements(Lyrics=build_elements(text="la")))),
        header=header,
    )
    assert (score.title, score.composer, score.year) == ("Tag & Nacht", "Lang", None)
    assert score.lyric_counts == {1: 1}


@pytest.mark.parametrize(
    ("staves", "options", "message"),
    [
        ([build_bar(build_chord())], {"version": "1.14"}, "MuseScore 1"),
        ([build_bar(build_chord())], {"version": "6.00"}, "format 6 is not supported"),
        ([build_bar(build_tuplet(1, 1) * 101)], {}, "nested more than 100"),
        ([build_bar()], {"definitions": ["", ""]}, "define 2 staves, but there are 1"),
    ],
)
def test_parse_error_names_cause(staves, options, message):
    with pytest.raises(ReadError, match=message):
        parse_staves(*staves, **options)


@pytest.mark.parametrize(
    ("defect", "cause"),
    [
        (build_chord(C4, "crotchet"), "<durationType> is 'crotchet'"),
        (build_chord(build_elements(pitch=300)), "<pitch> is 300"),
        (build_chord(C4, "half", build_elements(duration=10**14)), "<duration> is 1000"),
        (build_time_signature(4, 0), "<sigD> is 0"),
        (build_tuplet(0, 2) + "<endTuplet/>", "<actualNotes> is 0"),
        (build_elements(location=build_elements(fractions="1/0")), "<fractions> is '1/0'"),
        (build_elements(KeySig=build_elements(concertKey=99)), "a key is 99"),
    ],
)
def test_invalid_value_gives_warning_and_keeps_later_bars_in_time(defect, cause):
    bars = (
        build_bar(build_chord()) + build_bar(build_chord(D4), defect) + build_bar(build_chord(E4))
    )
    score = parse_staves(bars)
    assert (format_pitches(score), format_onsets(score)) == ("C4 D4 E4", "0 4 8")
    (warning,) = score.warnings
    assert warning.startswith(cause)
    assert warning.endswith("(first in staff 1, bar 2)")


def test_bars_after_end_of_first_staff_are_excluded_with_warning():
    score = parse_staves(build_bar(build_chord()), build_bar(build_chord(D4)) * 2)
    assert (format_pitches(score), len(score.warnings)) == ("C4 D4", 1)


def test_note_before_start_of_score_is_excluded_with_warning():
    jump = build_elements(location=build_elements(fractions="-1/4"))
    score = parse_staves(build_bar(jump, build_chord(), build_chord(D4)))
    assert (format_pitches(score), len(score.warnings)) == ("D4", 1)


def test_glissando_end_is_not_a_tie_stop():
    ends = [build_element("Spanner", "<prev/>", type=kind) for kind in ("Glissando", "Tie")]
    score = parse_staves(build_bar(*(build_chord(end + C4) for end in ends)))
    assert get_column(score, "flags") == [0, TIE_STOP]


def test_version_5_ties_refer_to_note_ids():
    def build_tied_note(note_id, start_id):
        tie = build_elements(startElement=start_id, endElement=note_id)
        return build_chord(build_elements(eid=note_id, Tie=tie) + C4)

    first = build_chord(build_elements(eid="a") + C4)
    bar = build_bar(first, build_tied_note("b", "a"), build_tied_note("c", "b"), build_chord())
    flags = get_column(parse_staves(bar, version="5.00"), "flags")
    assert flags == [TIE_START, TIE_START | TIE_STOP, TIE_STOP, 0]


def test_version_5_ottava_applies_to_staff_of_its_track():
    line = build_elements(subtype="8vb", track=5, startTick="1/4", ticks="1/4")
    header = build_elements(SpannerMap=build_elements(Ottava=line))
    bar = build_bar(build_chord() * 3)
    score = parse_staves(bar, bar, version="5.00", header=header)
    assert format_pitches(score) == "C4 C4 C4 C4 C3 C4"


def test_part_name_and_program_come_from_instrument():
    channel = build_elements(Channel='<program value="40"/>')
    instrument = build_elements(longName='<font size="9"/>Violino I') + channel
    score = parse_staves(build_bar(build_chord()), instrument=instrument)
    assert (score.part_names, score.part_programs) == ({1: "Violino I"}, {1: 40})


def count_notes(path):
    table = notegram.read(path).to_pydict()
    times = (
        map(Fraction, table[name], table["divisions"], strict=True)
        for name in ("onset_ticks", "duration_ticks")
    )
    return Counter(zip(*times, table["pitch"], strict=True))


@pytest.mark.filterwarnings("ignore::notegram.notes.ReadWarning")
def test_real_files_match_their_musicxml_exports(data):
    exports = {path.stem: path for path in data.rglob("*.mxl")}
    pairs = [
        (count_notes(path), count_notes(exports[path.stem]))
        for path in data.glob("musescore/*.mscz")
    ]
    shared = sum((native & exported).total() for native, exported in pairs)
    assert shared >= 0.999 * sum((native | exported).total() for native, exported in pairs) > 0
