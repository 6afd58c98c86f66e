"""Kern rules, with values worked out from the Humdrum reference."""

from collections import Counter
from fractions import Fraction

import pytest

import notegram
from bench.timing import get_music21_directory
from note_formatting import format_file_notes
from notegram.errors import NotAScore, ReadError
from notegram.readers import kern
from notegram.readers.kern import score_parser


def make_humdrum(source):
    """Replace `;` with a line ending and `|` with a tab."""
    return source.replace(";", "\n").replace("|", "\t").encode()


def parse_score(source):
    (score,) = kern.parse_kern(make_humdrum(source))
    return score


@pytest.fixture
def format_notes(tmp_path):
    return lambda source, template="{onset}:{duration}:{pitch}": format_file_notes(
        tmp_path / "a.krn", make_humdrum(source), template
    )


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ("3c;3d", "0:4/3:C4 4/3:4/3:D4"),  # partitura makes these dotted quarters.
        ("00CC;0.B--;3%2ccc##", "0:16:C2 16:12:B--3 28:8/3:C##6"),
        ("44c;52d", "0:1/11:C4 1/11:1/13:D4"),
        ("4ddr;2rr;(4en'L/yy)", "3:1:E4"),
        ("qc;16Qd;4e", "0:0:C4 0:0:D4 0:1:E4"),
        ("2c e 4g;4d", "0:2:C4 0:2:E4 0:1:G4 2:1:D4"),
        ("[4c;[4c];4c]", "0:3:C4"),
        ("4cTR;4Rd;*clefX;4e;*clefG2;4f", "0:1:C4 3:1:F4"),
    ],
)
def test_parse_kern_reads_onsets_durations_and_pitches(format_notes, tokens, expected):
    assert format_notes(f"**kern;{tokens};*-") == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        # partitura starts one such split, in Beethoven's Op. 18 No. 1, at time 0.
        ("**kern;1c;*^;4d|4e;*v|*v;4f;*-", "1:0:C4 1:4:D4 1:4:E4 1:5:F4"),
        ("**kern|**kern;4c|4e;*x|*x;4f|4d;*-|*-", "1:0:E4 1:1:F4 2:0:C4 2:1:D4"),
        ("**kern;4c;*+;*|**kern;4d|4e;*-|*;4f;*-", "1:0:C4 1:1:D4 2:1:E4 2:2:F4"),
        ("**kern|**dynam;2c|p;.|<;4d|.;*-|*-", "1:0:C4 1:2:D4"),
        ("**kern|**kern;2c|4e;.|8qf;.|4g;4d|4r;*-|*-", "1:0:E4 1:1:F4 1:1:G4 2:0:C4 2:2:D4"),
        ("**kern||**kern;4c|||4e;;*-|*-|", "1:0:E4 2:0:C4"),
        ("**kern|**kern|**kern;*part2|*part2|*part1;4c|4d|4e;*-|*-|*-", "1:0:E4 2:0:C4 2:0:D4"),
    ],
)
def test_parse_kern_follows_spine_manipulators(format_notes, source, expected):
    assert format_notes(source, "{part}:{onset}:{pitch}") == expected


def test_lyrics_belong_to_kern_spine_on_their_left():
    assert parse_score("**kern|**text|**kern;4c|la|4e;*-|*-|*-").lyric_counts.keys() == {2}


def test_parse_kern_declares_keys_and_changed_signatures():
    score = parse_score(
        "**kern;*e-:;*k[b-e-a-d-g-c-];4c;*k[b-e-a-d-g-c-];4c;*k[f#];4c;*G:mix;4c;*-"
    )
    actual = [(key.onset / score.divisions, key.fifths, key.mode) for key in score.keys]
    assert actual == [(0, -6, "minor"), (2, 1, None), (3, 0, "mixolydian")]


@pytest.mark.parametrize(
    ("source", "bars", "gap"),
    [
        ("4c;=1;2d;=:!;4e;=2;2.f;==", "0 1 1 2", 2),
        ("=7-;2.c;=8;2.d", "7 8", 0),
        ("2.c;=;2.d;=", "1 2", 0),
    ],
)
def test_parse_kern_numbers_bars_and_detects_pickup(format_notes, source, bars, gap):
    source = f"**kern;*M3/4;{source};*-"
    assert format_notes(source, "{bar}") == bars
    assert parse_score(source).pickup_gap == gap * parse_score(source).divisions


@pytest.mark.parametrize(
    ("records", "year"),
    [
        ("!!!ODT: <1750", 1750),
        ("!!!PDT: 1802;!!!ODT: 1799//-1801//", 1799),
        ("!!!ODT: unknown;!!!PDT: ~1802/03/04", 1802),
        ("!!!CDT: 1770/12/17/-1827/03/26/", None),
    ],
)
def test_year_comes_from_composition_then_publication_date(records, year):
    assert parse_score(f"**kern;4c;*-;{records}").year == year


def test_title_prefers_original_language_and_resolves_entities():
    data = b"!!!OTL@EN: Spring\n!!!OTL@@DE: Fr&uuml;hling\n!!!COM1: H\xe4ndel\n**kern\n4c\n*-\n"
    (score,) = kern.parse_kern(data)
    assert (score.title, score.composer) == ("Frühling", "Händel")


def test_concatenated_scores_keep_their_own_reference_records():
    source = "!!!OTL: A;**kern;4c;*-;!!!ODT: 1700;!!!OTL: B;**kern;4d;*-;!!!ODT: 1800"
    actual = [(work.title, work.year) for work in kern.parse_kern(make_humdrum(source))]
    assert actual == [("A", 1700), ("B", 1800)]


@pytest.mark.parametrize(
    ("source", "warning"),
    [
        ("**kern;4c", "line 2: the file ends before *-"),
        ("**kern;c;*-", "line 2: a note or rest without a valid duration"),
        ("**kern;4c;?;*-", "line 3: '?' is neither a note nor a rest"),
        ("**kern|**kern;2c|4e;4d|4f;*-|*-", "line 3: the spines' rhythms do not add up"),
        ("**kern;4c;*-;4d", "line 4: ignored text outside the spines"),
    ],
)
def test_parse_kern_warns_when_input_is_ignored(source, warning):
    (actual,) = parse_score(source).warnings
    assert actual.startswith(warning)


def test_parse_kern_raises_not_a_score_without_kern_spine():
    with pytest.raises(NotAScore):
        kern.parse_kern(make_humdrum("**harm;I;*-"))


def test_mazurka_matches_music21():
    import music21

    (path,) = (get_music21_directory() / "chopin").glob("*.krn")
    expected = Counter(
        (Fraction(note.offset), Fraction(note.quarterLength), pitch.nameWithOctave)
        for note in music21.converter.parse(path, forceSource=True).flatten().notes
        for pitch in note.pitches
    )
    actual = Counter(
        (
            *(Fraction(row[f"{time}_ticks"], row["divisions"]) for time in ("onset", "duration")),
            row["pitch"],
        )
        for row in notegram.read(path, written=True).to_pylist()
    )
    assert actual == expected


@pytest.mark.parametrize(
    ("source", "expected", "warning"),
    [
        ("**kern;2cc#e-;4d;*-", "0:C#5 2:D4", "has two pitches"),
        ("**kern;2cccccccc;4d;*-", "2:D4", "its pitch is out of range"),
        ("**kern;4.........c;4d;*-", "0:C4 1:D4", "duration"),
        ("**kern|**kern;4c|*clefG2;4d|4e;*-|*-", "1:E4 0:C4 1:D4", "neither a note nor a rest"),
        ("**kern|**kern;2c|4e;4f;4d|4g;*-|*-", "0:E4 1:F4 2:G4 0:C4 2:D4", "number of tokens"),
        ("**kern|**kern;4c|4e|.;4d|4f;*-|*-", "0:E4 1:F4 0:C4 1:D4", "number of tokens"),
        ("**kern|**kern;*M4/4;4c|4e;*-|*-", "0:E4 0:C4", "number of tokens"),
        ("**kern|**kern;4c|4e;*-", "0:E4 0:C4", "number of tokens"),
        ("**kern|**kern;4c|4e;=2|=24d|4f;*-|*-", "0:E4 0:C4", "number of tokens"),
        ("**kern|**kern;*x|*;4c|4e;*-|*-", "0:E4 0:C4", "has no partner"),
        ("**kern|**kern;*|4d;4c|4e;*-|*-", "0:E4 0:C4", "ignored '4d'"),
        ("**kern|**kern|**kern;4r|4r|8c;4r|4r|4d;*-|*-|*-", "0:C4 1:D4", "do not add up"),
        ("**kern|**kern|**kern;4r|4r|2c;4r|4r|4d;*-|*-|*-", "0:C4 1:D4", "do not add up"),
    ],
)
def test_local_flaw_gives_warning_and_keeps_later_onsets(format_notes, source, expected, warning):
    assert format_notes(source, "{onset}:{pitch}") == expected
    assert warning in parse_score(source).warnings[0]


@pytest.mark.parametrize(
    "strophe",
    [
        "*S/sic|*S/ossia;2d|4g;.|4a;*S/fin|*S/fin;*v|*v",
        "*S/ossia|*S/sic;4g|2d;4a|.;*v|*v",
        "*|*S/ossia;2d|2g;*|*-",
        "*S/1|*S/2;2d|2g;*S/fin|*S/fin;*v|*v;*S-",
        "*S/sic|*S/ossia;*|*^;2d|2g|2a;*v|*v|*v",
    ],
)
def test_only_main_strand_of_strophe_is_read(format_notes, strophe):
    assert format_notes(f"**kern;4c;*^;{strophe};4e;*-") == "0:1:C4 1:2:D4 3:1:E4"


def test_parse_kern_sets_part_names_and_lyric_counts():
    score = parse_score(
        '**kern|**kern|**text|**text;*Icello|*Isoprn|*|*;*ICstr|*I"Cantus|*|*;'
        "4c|4e|la|lo;4c|4e|.|lo;4c|4e|.|.;*-|*-|*-|*-"
    )
    assert (score.part_names, score.lyric_counts) == ({1: "Cantus", 2: "cello"}, {1: 2})


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("**kern|**kern;4c;4d;4e;4f", "line 5: the number of tab-separated tokens differs"),
        ("**kern|**kern;*^", "line 2: 1 tokens separated by tabs, but 2 spines"),
        ("**kern **kern;4c 4e", "line 1: .* a tab between"),
        ("**kern;" + ";".join("|".join(["*^"] * 2**n) for n in range(11)), "1,000 spines"),
        ("4c;4d", "no Humdrum score"),
    ],
    ids=range(5),
)
def test_parse_kern_raises_when_spine_structure_is_invalid(source, cause):
    with pytest.raises(ReadError, match=cause):
        kern.parse_kern(make_humdrum(source))


def test_parse_kern_raises_above_note_limit(monkeypatch):
    monkeypatch.setattr(score_parser, "MAX_NOTES", 2)
    with pytest.raises(ReadError, match="line 3: the work exceeds the limit"):
        parse_score("**kern;4c 4e;4d;4e;*-")
