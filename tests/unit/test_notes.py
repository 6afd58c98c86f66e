"""`notegram.read`, and the CSV that `notegram notes` prints."""

import io
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import notegram
from notegram import notes
from notegram.errors import NotegramError, ReadError

CASES = Path(__file__).parents[1] / "cases"
TUNE = "X:1\nM:2/4\nL:1/4\nK:F\n(3B/A/G/ F- | F2 |]\n"


def format_csv_lines(table):
    stream = io.StringIO()
    notes.write_csv(table, stream)
    return stream.getvalue().splitlines()


@pytest.fixture
def write_file(tmp_path):
    def write_text(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write_text


def test_read_returns_float_times_and_csv_has_exact_fractions(write_file):
    table = notegram.read(write_file("TUNE.ABC", TUNE))
    assert table["onset"].to_pylist() == [0, 1 / 3, 2 / 3, 1]
    assert format_csv_lines(table) == [
        "work,part,onset,duration,pitch,midi,voice,bar",
        "1,1,0,1/3,B-4,70,1,1",
        "1,1,1/3,1/3,A4,69,1,1",
        "1,1,2/3,1/3,G4,67,1,1",
        "1,1,1,3,F4,65,1,1",
    ]


def test_read_does_not_merge_ties_when_written(write_file):
    table = notegram.read(write_file("tune.dat", TUNE), written=True, format="abc")
    assert format_csv_lines(table)[-2:] == ["1,1,1,1,F4,65,1,1", "1,1,2,2,F4,65,1,2"]


@pytest.mark.filterwarnings("ignore::notegram.notes.ReadWarning")
def test_write_csv_writes_only_header_for_score_of_rests(write_file):
    assert len(format_csv_lines(notegram.read(write_file("a.krn", "**kern\n4r\n*-\n")))) == 1


def test_read_returns_words_for_text(write_file):
    assert format_csv_lines(notegram.read(write_file("a.txt", "Où, Alice?"))) == [
        "work,word",
        "1,où",
        "1,alice",
    ]


def test_read_decodes_with_given_encoding(tmp_path):
    (tmp_path / "a.txt").write_bytes("да".encode("koi8-r"))
    assert notegram.read(tmp_path / "a.txt", encoding="koi8-r")["word"].to_pylist() == ["да"]


def test_read_warns_and_preserves_numbering_when_tune_is_invalid(write_file):
    no_key = "X:2\nCDEF|\n"
    with pytest.warns(notes.ReadWarning, match=r"book\.abc, work 2: not read"):
        table = notegram.read(write_file("book.abc", "\n".join([TUNE, no_key, TUNE])))
    assert table["work"].to_pylist() == [1] * 4 + [3] * 4


def test_read_errors_name_file_and_cause(write_file, tmp_path):
    with pytest.raises(ReadError, match=r"a\.krn: the file is empty"):
        notegram.read(write_file("a.krn", ""))
    with pytest.raises(ReadError, match=r"a\.doc: unknown file suffix"):
        notegram.read(write_file("a.doc", TUNE))
    with pytest.raises(NotegramError, match="unknown format 'doc'"):
        notegram.read(write_file("a.abc", TUNE), format="doc")
    with pytest.raises(NotegramError, match=r"missing\.abc: No such file"):
        notegram.read(tmp_path / "missing.abc")
    with pytest.raises(NotegramError, match="directory"):
        notegram.read(tmp_path)


def test_read_does_not_import_slow_libraries():
    program = (
        "import sys; from notegram.readers import formats; assert 'numpy' not in sys.modules\n"
        "from notegram import notes\n"
        "for path in sys.argv[1:]: notes.write_csv(notes.read(path), sys.stdout)\n"
        "assert not {'pandas', 'scipy', 'numba', 'pyspark', 'music21'} & set(sys.modules)"
    )
    paths = [path for path in CASES.iterdir() if path.suffix not in (".csv", ".md")]
    process = subprocess.run(
        [sys.executable, "-c", program, *paths], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr


def test_read_matches_reference_counts_for_ninth_symphony(data):
    path = next(data.glob("beethoven/**/Beethoven_Op.125_1.mxl"))

    def count_tokens_and_types(tokens):
        return len(tokens), len(set(tokens))

    written, sounding = (notegram.read(path, written).to_pydict() for written in (True, False))
    tokens = list(zip(written["duration"], written["pitch"], strict=True))
    chords = {onset: Counter() for onset in written["onset_ticks"]}
    for onset, token in zip(written["onset_ticks"], tokens, strict=True):
        chords[onset][token] += 1
    assert count_tokens_and_types(tokens) == (27_714, 614)
    assert count_tokens_and_types([frozenset(chord.items()) for chord in chords.values()]) == (
        3_801,
        2_757,
    )
    assert count_tokens_and_types(
        list(zip(sounding["duration"], sounding["pitch"], strict=True))
    ) == (25_007, 948)
