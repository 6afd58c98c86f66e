"""ABC rules, with values worked out from the 2.1 standard."""

from fractions import Fraction

import pytest

from bench.timing import get_music21_directory
from note_formatting import format_file_notes
from notegram.errors import ReadError
from notegram.ingest import tabulation
from notegram.music.score import DeclaredKey
from notegram.readers import abc, formats, text_ticks
from notegram.readers.abc import music_code


def make_tune(body, key="C", header="M:4/4\nL:1/4"):
    return f"X:1\n{header}\nK:{key}\n{body}\n"


def parse_tune(*args, **kwargs):
    (score,) = abc.parse_abc(make_tune(*args, **kwargs).encode())
    return score


@pytest.fixture
def format_notes(tmp_path):
    def format_tune(*args, template="{onset}:{duration}:{pitch}", written=False, **kwargs):
        return format_file_notes(
            tmp_path / "a.abc", make_tune(*args, **kwargs).encode(), template, written
        )

    return format_tune


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        # music21 reads each of these differently.
        ("(A>B) c>(d e)", "0:3/2:A4 3/2:1/2:B4 2:3/2:C5 7/2:1/2:D5 4:1:E5"),
        ("A>{g}B", "0:3/2:A4 3/2:1/2:B4 3/2:0:G5"),
        ("A HB pc", "0:1:A4 1:1:B4 2:1:C5"),
        ("+CE+ +fff+d +trill+e", "0:1:C4 0:1:E4 1:1:D5 2:1:E5"),
        ("[V:1]AB|\n[V:2]CD|", "0:1:A4 1:1:B4 0:1:C4 1:1:D4"),
        ("A4|Z2|B", "0:4:A4 12:1:B4"),
        ("AB&CD|E", "0:1:C4 0:1:A4 1:1:D4 1:1:B4 2:1:E4"),
        ('">"C D E::\nF', "0:1:C4 1:1:D4 2:1:E4 3:1:F4"),
        ("A6|B", "0:6:A4 6:1:B4"),
        # Lengths, chords and tuplets.
        ("A{g}<B", "0:1/2:A4 1/2:3/2:B4 1/2:0:G5"),
        ("A// B3/ c/3", "0:1/4:A4 1/4:3/2:B4 7/4:1/3:C5"),
        ("[C2E2]3/2 [Gc2] d", "0:3:C4 0:3:E4 3:1:G4 3:2:C5 4:1:D5"),
        ("[CE]>z D", "0:3/2:C4 0:3/2:E4 2:1:D4"),
        ("(2AB c", "0:3/2:A4 3/2:3/2:B4 3:1:C5"),
        ("(3z[CE]{g}A B", "2/3:2/3:C4 2/3:2/3:E4 4/3:2/3:A4 4/3:0:G5 2:1:B4"),
        ("(3:2:5 z (3z/z/A/ B c", "10/9:2/9:A4 4/3:2/3:B4 2:1:C5"),
        ("(13:8:1A/11 B", "0:8/143:A4 8/143:1:B4"),
        ("(&A4|B4&C8&)|D", "0:8:C4 0:4:A4 4:4:B4 8:1:D4"),
        # Ties.
        ("(A B) -B", "0:1:A4 1:2:B4"),
        ("[^CE]-|[CE] C", "0:2:C#4 0:2:E4 2:1:C4"),
        ("^c.-|c-|c", "0:3:C#5"),
        ("^F-&C|F&D", "0:1:C4 0:2:F#4 1:1:D4"),
        ("A-B", "0:1:A4 1:1:B4"),
        # What is not a note.
        ('"Am"A "^a \\"b"B !fade!c % def', "0:1:A4 1:1:B4 2:1:C5"),
        ("A! B c|d! e", "0:1:A4 1:1:B4 2:1:C5 3:1:D5 4:1:E5"),
        ('|:A|1,3B:|[2c|]["Coda"[r:a bad egg]y2d', "0:1:A4 1:1:B4 2:1:C5 3:1:D5"),
        ("A\\\nw:a bed\n+:faded\nB:|\n\nA bad egg", "0:1:A4 1:1:B4"),
        ("A\n%%begintext\nabc\n\ndef\n%%endtext\nB", "0:1:A4 1:1:B4"),
        ("V:1\nA\nV:2 clef=perc\nB", "0:1:A4"),
        ("\nA B|", "0:1:A4 1:1:B4"),
    ],
)
def test_parse_abc_reads_onsets_durations_and_pitches(format_notes, body, expected):
    assert format_notes(body) == expected


@pytest.mark.parametrize(("metre", "length"), [("3/4", "2/5"), ("6/8", "3/5"), ("C|", "2/5")])
def test_quintuplet_takes_three_units_only_in_compound_metre(format_notes, metre, length):
    assert format_notes("(5Azzzz", header=f"M:{metre}\nL:1/4", template="{duration}") == length


@pytest.mark.parametrize(
    ("directive", "expected"),
    [
        ("%", "F#4 F#4 F#5 F4"),  # music21 carries no accidental without a version line.
        ("%%propagate-accidentals octave", "F#4 F#4 F5 F4"),
        ("I:propagate-accidentals not", "F#4 F4 F5 F4"),
    ],
)
def test_accidental_scope_follows_propagation_directive(format_notes, directive, expected):
    assert format_notes("^F F f|F", header=directive, template="{pitch}") == expected


@pytest.mark.parametrize(
    ("key", "scale", "declared"),
    [
        ("G", "C D E F# G A B", (1, "major", True)),
        ("Gmaj", "C D E F# G A B", (1, "major", False)),
        ("F# MINOR", "C# D E F# G# A B", (3, "minor", False)),
        ("Bbm", "C D- E- F G- A- B-", (-5, "minor", False)),
        ("G#", "C# D# E# F## G# A# B#", (8, "major", True)),
        ("D Phr ^f", "C D E- F# G A B-", (-2, "phrygian", False)),
        ("Dmix=c", "C D E F# G A B", (1, "mixolydian", False)),
        ("Dm=b", "C D E F G A B", (-1, "minor", False)),
        ("D m=d clef=bass", "C# D E F# G A B", (2, "major", True)),
        ("D exp _b _e", "C D E- F G A B-", (2, "major", True)),
        ("HP", "C# D E F# G A B", (2, "mixolydian", False)),
        ("none", "C D E F G A B", None),
        ("bass", "C D E F G A B", None),
    ],
)
def test_key_field_sets_signature_and_declared_key(format_notes, key, scale, declared):
    assert format_notes("CDEFGAB", key, template="{pitch}").replace("4", "") == scale
    assert parse_tune("C", key).keys == ([DeclaredKey(0, *declared)] if declared else [])


def test_inline_key_field_declares_key_only_with_tonic():
    score = parse_tune("F [K:clef=bass] F [K:Dm] F", "G")
    assert [(key.onset / score.divisions, key.fifths) for key in score.keys] == [(0, 1), (2, -1)]


@pytest.mark.parametrize(
    ("key", "written", "sounding"),
    [
        ("D clef=treble-8", "F#3", "F#3"),
        ("D bass octave=-2", "F#2", "F#2"),
        ("D bass middle=d", "F#4", "F#4"),
        ("D transpose=-2", "F#4", "E4"),
        ("D sound=c_B", "F#4", "E4"),
        ("D sound=C^D", "F#4", "G##4"),
        ("D sound=cC,", "F#4", "F#2"),
        ("D score=_B", "G#4", "F#4"),
        ("D shift=CG", "C#5", "C#5"),
        ("D shift=CG sound=cC", "C#5", "C#4"),
        ("D instrument=_B", "F#4", "E4"),
        ("D instrument=_B/c", "F#4", "E4"),
        ("D instrument=_E/_E", "F#4", "A3"),
        ("D instrument=_B;abc@concert", "G#4", "F#4"),
        ("D\nI:sound cF", "F#4", "B3"),
        ("D\nV:1 sound=cA", "F#4", "D#4"),
        ("D\n%%MIDI transpose -12", "F#4", "F#3"),
    ],
)
def test_modifiers_transpose_written_and_sounding_pitch(format_notes, key, written, sounding):
    assert format_notes("F", key, template="{pitch}", written=True) == written
    assert format_notes("F", key, template="{pitch}") == sounding


def test_declared_key_is_at_concert_pitch_when_transposed():
    assert parse_tune("F", "D transpose=-2").keys[0].fifths == 0


def test_voices_become_parts_in_declaration_order_with_own_settings(format_notes):
    header = 'L:1/4\nV:S name="a bass" \nV:B octave=-1'
    body = "V:B\nL:1/2\nK:G\nF\nw:la\nV:S\nF\nV:B\nF"
    actual = format_notes(body, header=header, template="{part}:{duration}:{pitch}")
    assert actual == "1:1:F4 2:2:F#3 2:2:F#3"
    assert parse_tune(body, header=header).lyric_counts.keys() == {2}


def test_tunes_inherit_file_header_but_not_previous_tune():
    first, second = abc.parse_abc(b"L:1/2\nC:Anon\n\nX:1\nC:Me\nL:1\nK:C\nA\n\nX:2\nK:C\nA\n")
    assert (first.composer, second.composer) == ("Me", "Anon")
    assert [tune.notes[text_ticks.DURATION] / tune.divisions for tune in (first, second)] == [4, 2]


def test_first_bar_is_numbered_0_when_short():
    score = parse_tune("A|B4|c4|]")
    assert [Fraction(onset, score.divisions) for onset in score.bar_onsets] == [0, 1, 5]
    assert (list(score.bar_numbers), score.pickup_gap) == ([0, 1, 2], 3 * score.divisions)


def test_title_is_first_t_field_unescaped():
    header = 'T: \\"Uber 50\\% &eacute;\\u00e9 % comment\nT:Second'
    assert parse_tune("A", header=header).title == "Über 50% éé"


@pytest.mark.parametrize(
    ("body", "warning"),
    [
        ("A|\n\nB c|d", "line 7: ignored music after line 6"),
        ("A = B", "line 5: ignored '='"),
        ('A "B c', "line 5: ignored '\"B c'"),
        ("A2>B", "line 5: a broken rhythm between unequal notes"),
        ("(3(3ABc", "line 5: ignored a tuplet sign that is written twice"),
        ("A\nK:H", "line 6: ignored 'H' in K:H"),
        ("A\nM:fast", "line 6: M:fast is not a metre"),
        ("A\nI:abc-include other.abh", "line 6: the file that abc-include names was not opened"),
    ],
)
def test_parse_abc_warns_when_input_is_ignored(body, warning):
    (actual,) = parse_tune(body).warnings
    assert actual.startswith(warning)


@pytest.mark.parametrize("separator", ["\n\n", "\r\n\r\n", "\n \n", "\n\n\n"])
@pytest.mark.parametrize("header_separator", ["\n", None])
def test_parse_abc_reads_whole_tune_when_double_spaced(separator, header_separator):
    header = (header_separator or separator).join(["X:1", "T:Kesh", "M:6/8", "K:G", ""])
    body = separator.join(["GAG GAB|ABA ABd|", "edd gdd|edB dBA|", "[K:D]DEF|", "G3", ""])
    scores = abc.parse_abc(2 * (header + body).encode())
    assert [len(score.notes) // text_ticks.NOTE_WIDTH for score in scores] == [28, 28]
    assert not scores[0].warnings


def test_parse_abc_raises_when_file_has_no_tune():
    with pytest.raises(ReadError, match="no ABC tune"):
        abc.parse_abc(b"a bad egg\n")


def test_european_essen_tunes_match_published_counts():
    paths = (get_music21_directory() / "essenFolksong").glob("*.abc")
    files = [path.read_bytes() for path in paths if not path.name.startswith(("han", "test"))]
    tunes = [tune for data in files for tune in formats.parse_file(data, "abc")]
    works, _ = tabulation.tabulate_pieces(tunes, range(len(tunes)))
    major = [work["notes"] for work in works.to_pylist() if work["mode"] == "major"]
    assert (len(major), sum(major)) == pytest.approx((6225, 307_948), rel=0.005)


def test_parse_abc_finds_notes_and_lyrics_in_every_hymn(data):
    hymns = [abc.parse_abc(path.read_bytes())[0] for path in (data / "hymns").glob("*.abc")]
    assert len(hymns) == 277
    assert all(len(hymn.notes) and hymn.lyric_counts and not hymn.error for hymn in hymns)


@pytest.mark.parametrize(
    ("body", "expected", "warning"),
    [
        ("A B/0 c", "0:1:A4 1:1:B4 2:1:C5", "invalid length of 'B/0'"),
        ("A B" + "9" * 50 + " c", "0:1:A4 1:1:B4 2:1:C5", "invalid length"),
        ("A [Bd]/0 c", "0:1:A4 1:1:B4 1:1:D5 2:1:C5", "invalid length"),
        ("A B" + "'" * 50 + "2 c", "0:1:A4 3:1:C5", "octave is out of range"),
        ("A [K:D c|", "0:1:A4 1:1:C#5", "'[K:D' has no closing bracket"),
        ("A [L:1/0] c", "0:1:A4 1:1:C5", "ignored L:1/0"),
        ("A [K:sound=q] c", "0:1:A4 1:1:C5", "ignored sound=q"),
        ("A [B=] é c", "0:1:A4 1:1:B4 2:1:C5", "ignored '='"),
    ],
)
def test_local_flaw_gives_warning_and_keeps_later_onsets(format_notes, body, expected, warning):
    assert format_notes(body) == expected
    assert warning in parse_tune(body).warnings[0]


@pytest.mark.parametrize(
    ("header", "body", "expected"),
    [
        ("%", "%%MIDI channel 10\nCD", ""),
        ("%%MIDI channel 10", "CD", ""),
        ("%", "%%MIDI channel 1\nC\n%%MIDI channel 10\nD", "1:C4"),
        ("%", "V:1\n%%MIDI channel 10\nC\nV:2\nD", "2:D4"),
        ("%", "%%MIDI channel 10\nV:1\nC\nV:2\nD", "2:D4"),
        ("V:1\nV:2\n%%MIDI channel 10", "[V:1]C[V:2]D", "1:C4"),
        ("%", "C[I:MIDI=channel 10]D[I:MIDI=channel 2]E", "1:C4 1:E4"),
    ],
)
def test_notes_on_drum_channel_are_ignored(format_notes, header, body, expected):
    assert format_notes(body, header=header, template="{part}:{pitch}") == expected


def test_parse_abc_sets_part_names_programs_and_lyric_counts():
    header = 'V:1 name="Alto Sax"\n%%MIDI program 65\nV:Bass\nV:3\n%%MIDI program 2 32'
    body = "V:1\nABcd\nw:la-la * la\nw:one two three four\nA\nw:la\nV:Bass\nC\nV:3\nC"
    score = parse_tune(body, header=header)
    assert score.part_names == {1: "Alto Sax", 2: "Bass"}
    assert score.part_programs == {1: 65, 2: 32}
    assert score.lyric_counts == {1: 4}


@pytest.mark.parametrize(
    ("invalid_tune", "cause"),
    [
        ("K:C\n" + "(3:2:999z" * 101, "too fine or too varied"),
        ("K:C\n" + "A&" * 101, "line 8: tuplets or overlays exceed the limit of 100"),
        ("K:C\nZ999999", "line 8: rests take a voice past the limit of 100,000 bars"),
        ("K:C\n[" + "A" * 257 + "]", "limit of 256 notes"),
        ("L:9999\nK:C\n" + "A999999" * 20, "too long"),
        ("ABC|", "without a K: field"),
    ],
    ids=range(6),
)
def test_invalid_tune_does_not_affect_other_tunes(invalid_tune, cause):
    text = f"X:1\nK:C\nA\n\nX:2\nT:Bad\n{invalid_tune}\nX:3\nK:C\nB"
    first, second, third = abc.parse_abc(text.encode())
    assert cause in second.error
    assert (second.title, len(second.notes)) == ("Bad", 0)
    assert len(first.notes) == len(third.notes) == text_ticks.NOTE_WIDTH


def test_note_limit_applies_to_all_voices_together(monkeypatch):
    monkeypatch.setattr(music_code, "MAX_NOTES", 3)
    assert "limit of 3 notes" in parse_tune("[V:1]AB\n[V:2]AB").error
