"""The `notes` format."""

import io
import random
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from notegram.errors import ReadError
from notegram.music import pitch
from notegram.music.score import GRACE, DeclaredKey
from notegram.readers import note_table, spreadsheet
from notegram.readers.note_cells import parse_time
from notegram.readers.note_table import convert_note_table, get_work_values, parse_note_table
from xml_scores import format_durations, format_onsets, format_pitches, get_column

CSV = "onset,duration,pitch\n0,1.5,Bb3\n1.5,0.3333333,C4\n1.8333333,0,F#4\n"
TABLE = pa.table(
    {"onset": [0, 1.5, 11 / 6], "duration": [1.5, 1 / 3, 0], "pitch": ["B-3", "C4", "F♯4"]}
)


def write_parquet(table):
    stream = io.BytesIO()
    pq.write_table(table, stream)
    return stream.getvalue()


VARIANTS = {
    "CSV": CSV.encode(),
    "TSV": CSV.replace(",", "\t").encode("utf-16"),
    "decimal commas": CSV.replace(",", ";").replace(".", ",").encode(),
    "fractions": b"Pitch,Onset,Duration,x\nB-3,0,1 1/2,a\nC4,3/2,1/3,b\n\nF#4,11/6,0\n",
    "Parquet": write_parquet(TABLE),
    "Parquet with float32 and categories": write_parquet(
        TABLE.cast(
            pa.schema({"onset": pa.float32(), "duration": pa.float32(), "pitch": pa.large_string()})
        ).set_column(2, "pitch", TABLE["pitch"].dictionary_encode())
    ),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_parse_note_table_gives_same_score_for_each_variant(variant):
    (score,) = parse_note_table(VARIANTS[variant])
    assert (format_onsets(score), format_durations(score)) == ("0 3/2 11/6", "3/2 1/3 0")
    assert format_pitches(score) == "B-3 C4 F#4"
    assert get_column(score, "flags") == [0, 0, GRACE]
    assert (score.spelled, score.title, score.warnings) == (True, None, [])


@pytest.mark.parametrize(
    ("format_value", "denominators"),
    [
        (repr, [3, 7, 11, 13, 96, 480, 960, 1024]),
        (lambda value: repr(float(np.float32(value))), [3, 5, 7, 12, 64]),
        ("{:.6f}".format, [3, 7, 9, 96, 480]),
        ("{:.3f}".format, [3, 5, 7, 16, 24, 32]),
        ("{:.2f}".format, [3, 4, 5, 6, 8]),
    ],
)
def test_parse_time_recovers_fraction_from_rounded_decimal(format_value, denominators):
    generator = random.Random(0)
    for denominator in denominators:
        for _ in range(200):
            expected = Fraction(generator.randrange(200 * denominator), denominator)
            assert parse_time(format_value(float(expected))) == expected


def test_convert_note_table_rounds_with_warning_when_exact_ticks_overflow():
    onsets = np.random.default_rng(0).uniform(0, 1e5, 3000)
    table = pa.table({"onset": onsets, "duration": [1 / 3] * 3000, "midi": [60] * 3000})
    (score,) = convert_note_table(table)
    actual = np.array(get_column(score, "onset")) / score.divisions
    assert np.sort(actual) == pytest.approx(np.sort(onsets), abs=0.02)
    assert set(format_durations(score).split()) == {"1/3"}
    assert "rounded" in score.warnings[0]


def test_parse_note_table_groups_interleaved_works_across_batches(monkeypatch):
    monkeypatch.setattr(spreadsheet, "_BATCH_CHARACTERS", 20)
    first, second = parse_note_table(
        b"work,part,voice,bar,onset,duration,midi,tonic,mode\n"
        b"Reel,Violin,0,0,0,1,62,D,dorian\n"
        b"Air,Cello,1,7,0,1,48,,\n"
        b"Reel,Cello,1,1,1,2,50,D,dorian\n"
        b"Air,Violin,2,7,0,1,60.0,,\n"
        b"Reel,Violin,0,2,3,1,70,Bb,Major\n"
    )
    assert (first.title, second.title, first.spelled) == ("Reel", "Air", False)
    assert first.part_names == {1: "Violin", 2: "Cello"}
    assert second.part_names == {1: "Cello", 2: "Violin"}
    assert get_column(first, "part") == get_column(first, "voice") == [1, 2, 1]
    assert list(map(pitch.get_midi_number, get_column(first, "sounding"))) == [62, 50, 70]
    assert (first.bar_onsets, first.bar_numbers) == ([0, 1, 3], [0, 1, 2])
    assert first.keys == [DeclaredKey(0, 0, "dorian"), DeclaredKey(3, -2, "major")]
    assert second.keys == []


@pytest.mark.parametrize(("labels", "expected"), [([1, 2], [None, None]), ([7, 3], ["7", "3"])])
def test_convert_note_table_keeps_work_ids_as_titles_unless_consecutive(labels, expected):
    table = pa.table({"work": labels, "onset": [0, 0], "duration": [1, 1], "pitch": [60, 62]})
    assert [score.title for score in convert_note_table(table)] == expected


def test_parse_note_table_shifts_negative_onsets_with_warning():
    (score,) = parse_note_table(b"onset,duration,midi,tonic\n-0.5,0.5,60,C\n0,1,62,C\n")
    assert format_onsets(score) == "0 1/2"
    assert "increased by 1/2" in score.warnings[0]
    assert "tonic without a mode" in score.warnings[1]


def test_parse_note_table_uses_midi_to_distinguish_flat_from_negative_octave():
    (score,) = parse_note_table(b"onset,duration,pitch,midi\n0,1,D-1,2\n1,1,D-1,25\n")
    assert list(map(pitch.get_fifths, get_column(score, "sounding"))) == [2, -5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start,duration,midi\n0,1,60\n", "no column is named 'onset'.*'start,duration,midi'"),
        ("onset,midi\n0,60\n", "line 1: no column is named 'duration'"),
        ("onset,duration\n0,1\n", "line 1: no column is named 'midi' or 'pitch'"),
        ("onset,duration,midi,MIDI\n0,1,60,61\n", "2 columns are named 'midi'"),
        ("onset,duration,midi\n", "no rows"),
        ("onset,duration,midi\n0,1,60\n\n1,-1,60\n", "line 4: duration '-1' is negative"),
        ("onset,duration,midi\n0,1,60\n2-Mar,1,60\n", "line 3: onset '2-Mar' is not a number"),
        ("onset,duration,midi\n0,1/0,60\n", "line 2: duration '1/0' is not a number"),
        ("onset,duration,midi\n1e999,1,60\n", "line 2: onset '1e999' exceeds the limit"),
        ("onset,duration,midi\n0,,60\n", "line 2: duration is missing"),
        ("onset,duration,midi\n0,1,60\n1,1,NA\n", "line 3: the pitch is missing"),
        ("onset,duration,midi\n0,1,60.5\n", "line 2: midi '60.5' is not a MIDI note number"),
        ("onset,duration,pitch\n0,1,rest\n", "line 2: pitch 'rest' is not a pitch"),
        ("onset,duration,pitch,midi\n0,1,C3,60\n", "line 2: pitch 'C3' contradicts midi 60"),
        ("work,onset,duration,midi\na,0,1,60\n,1,1,60\n", "line 3: work is missing"),
        ("onset,duration,midi,tonic,mode\n0,1,60,H,major\n", "line 2: tonic 'H'"),
        ('onset,duration,midi\n"1,024",1,60\n', "line 2: onset '1,024' may have a decimal mark"),
        ("onset;duration;midi\n1.024;0,5;60\n", "line 2: onset '1.024' may have a decimal mark"),
        ("PAR1 truncated", "Parquet file is corrupt"),
    ],
)
def test_parse_note_table_error_names_line_and_cause(text, message):
    with pytest.raises(ReadError, match=message):
        parse_note_table(text.encode())


@pytest.mark.parametrize(
    ("durations", "message"),
    [
        ([1, 1, -2], "row 3: duration '-2' is negative"),
        ([1, 1, float("nan")], "row 3: duration is missing"),
        ([[1], [1], [1]], "column 'duration' has the type list"),
    ],
)
def test_convert_note_table_error_names_row_and_cause(monkeypatch, durations, message):
    monkeypatch.setattr(note_table, "_BATCH_SIZE", 2)
    with pytest.raises(ReadError, match=message):
        convert_note_table(TABLE.set_column(1, "duration", pa.array(durations)))


def test_get_work_values_returns_one_value_per_work():
    table = TABLE.append_column("work", [["b", "a", "b"]]).append_column("era", [[None, 2, None]])
    assert get_work_values(table, "era").to_pylist() == [None, 2]


def test_get_work_values_raises_when_column_varies_within_work():
    with pytest.raises(ReadError, match="row 2: pitch is 'C4', but 'B-3' in row 1"):
        get_work_values(TABLE, "pitch")
