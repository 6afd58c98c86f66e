"""The MuseData reader."""

import pytest

from notegram.errors import ReadError
from notegram.music.score import GRACE, TIE_START
from notegram.readers.musedata import parse_musedata
from xml_scores import format_durations, format_onsets, format_pitches, get_column


def build_part(records, name="Violin", groups="score", attributes="K:0 Q:2 T:2/4"):
    header = f"\n\n\n01/01/27\nWK#:1 MV#:1\nSource\nSonata\nLargo\n{name}\n0 0\n"
    header += f"Group memberships: {groups}\n{groups}: part 1 of 1\n&\nC4     2\n&\n"
    return f"{header}$  {attributes}\n{records.replace('|', '\n')}\n/END\n/eof\n"


def parse_parts(*parts):
    (score,) = parse_musedata("".join(parts).encode())
    return score


@pytest.mark.parametrize(
    ("records", "pitches", "onsets", "durations"),
    [
        ("F##4   2|Bff4   2", "F##4 B--4", "0 1", "1 1"),
        ("C4     4| E4| G4    2", "C4 E4 G4", "0 0 0", "2 2 1"),
        (
            "C4     2|gD4    6| gF4   6|g A4   6|E4     2",
            "C4 D4 F4 A4 E4",
            "0 1 1 1 1",
            "1 0 0 0 1",
        ),
        ("cC5    7| cE5   7|rest   2|D4     2", "D4", "1", "1"),
        (
            "C5     4|back   4|irest  1|E4     1|measure 2|G4     4",
            "C5 E4 G4",
            "0 1/2 2",
            "2 1/2 2",
        ),
        (
            "C4     2|$  Q:3  D:Q:9|D4     1|f1     2   6|E4     2",
            "C4 D4 E4",
            "0 1 4/3",
            "1 1/3 2/3",
        ),
        ("C4     2|@ comment|/FINE|D4     2", "C4", "0", "1"),
    ],
)
def test_parse_musedata_reads_each_record_type(records, pitches, onsets, durations):
    score = parse_parts(build_part(records))
    assert format_pitches(score) == pitches
    assert (format_onsets(score), format_durations(score)) == (onsets, durations)


def test_parse_musedata_reads_parts_of_score_group():
    lyric_note = "D5     1-".ljust(43) + "Ah"
    score = parse_parts(
        "@@@COM: Anonymous\n",
        build_part(
            f"{lyric_note}|measure 1|gE5    6|D5     4", "Horn", attributes="K:0 Q:2 X:-23 T:2/4"
        ),
        build_part("rest   1|measure 1|C3     4", "Bass", attributes="K:-1 Q:2"),
        build_part("rest   1|measure 1|C3     4", groups="sound"),
    )
    assert (format_pitches(score, "written"), format_pitches(score)) == (
        "D5 E5 D5 C3",
        "G4 A4 G4 C3",
    )
    assert get_column(score, "flags") == [TIE_START, GRACE, 0, 0]
    assert (score.title, score.composer) == ("Sonata: Largo", "Anonymous")
    assert (score.part_names, score.lyric_counts) == ({1: "Horn", 2: "Bass"}, {1: 1})
    assert ([key.fifths for key in score.keys], score.bar_numbers) == ([-1], [0, 1])
    assert score.warnings == ["parts outside the group `score` were excluded"]


def test_parse_musedata_skips_invalid_record_without_shifting_later_bars():
    score = parse_parts(
        build_part("C4     ?|D?     2|measure 2|E4     4"),
        build_part("C3     4|measure 2|C3     4"),
    )
    assert (format_pitches(score), format_onsets(score)) == ("E4 C3 C3", "2 0 2")
    assert [warning[:7] for warning in score.warnings] == ["line 17", "line 18"]


def test_parse_musedata_raises_without_divisions():
    with pytest.raises(ReadError, match="Q:"):
        parse_parts(build_part("C4     2", attributes="K:0"))
