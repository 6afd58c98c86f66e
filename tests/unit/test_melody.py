"""The rules of `--melody auto`, and the model's kernels compared with their definitions."""

import subprocess
import sys
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench import melody_data
from bench.melody import evaluate_example
from melody_inputs import get_work_notes, random_notes
from notegram.ingest.part_table import tabulate_parts
from notegram.ingest.tabulation import tabulate_pieces
from notegram.music import instruments, melody_decoding, melody_model
from notegram.music.melody_model import Prediction
from notegram.music.score import TIE_START, TIE_STOP, Text
from score_factories import Note, get_event_rows, make_melody, make_score

TUNE = "E5 D5 C5 D5 E5 F5 G5 E5 D5 E5 F5 D5 C5 B4 D5 C5"
TUNE_PITCHES = TUNE.split() * 4
BASS = "C3 G2 F2 G2"


def make_tune(part, repeat_count=4):
    return make_melody(" ".join([TUNE] * repeat_count), part)


def make_bass(part):
    return [Note(4 * bar, 4, name, part=part) for bar, name in enumerate(BASS.split() * 4)]


def make_chords(part):
    return [Note(2 * i, 2, name, part=part) for i in range(32) for name in ("E3", "G3", "C4")]


def get_marked_notes(score, column="melody"):
    rows = sorted((row for row in get_event_rows(score) if row[column]), key=lambda r: r["onset"])
    return [(row["part"], row["pitch"]) for row in rows]


def test_auto_keeps_single_line_with_double_stop():
    notes = [*make_tune(1), Note(0, 1, "C4")]
    assert get_marked_notes(make_score(notes)) == [(1, name) for name in TUNE_PITCHES]


@pytest.mark.parametrize(
    ("notes", "part"),
    [
        (make_bass(1) + make_tune(2), 2),
        (make_bass(1) + make_chords(2) + make_tune(3), 3),
        (make_bass(1) + make_chords(2) + make_tune(3) + make_bass(4) + make_chords(5), 3),
        (make_bass(1) + make_chords(1) + make_tune(1), 1),
    ],
)
def test_auto_finds_tune_above_accompaniment_in_any_part(notes, part):
    assert get_marked_notes(make_score(notes)) == [(part, name) for name in TUNE_PITCHES]


def test_auto_takes_highest_part_of_very_short_work():
    score = make_score(make_melody("E3 C3") + make_melody("E5 C5", part=2))
    assert get_marked_notes(score) == [(2, "E5"), (2, "C5")]


def test_auto_takes_sung_line_below_higher_instrument():
    score = make_score(make_tune(1) + make_bass(2), lyric_counts={2: 16})
    assert get_marked_notes(score) == [(2, name) for name in BASS.split() * 4]


@pytest.mark.parametrize(
    ("name", "expected_part"), [("Violone e Organo", 1), ("Basso continuo", 1), ("Basso", 2)]
)
def test_auto_takes_lyrics_of_lowest_instrument_for_figured_bass(name, expected_part):
    score = make_score(make_tune(1) + make_bass(2), lyric_counts={2: 16}, part_names={2: name})
    assert {part for part, _ in get_marked_notes(score)} == {expected_part}


def test_auto_ignores_sparse_lyrics_that_lead_follows():
    score = make_score(make_tune(1) + make_chords(2), lyric_counts={2: 2})
    assert {part for part, _ in get_marked_notes(score)} == {1}
    assert {part for part, _ in get_marked_notes(score, "lead")} == {2}


@pytest.mark.parametrize("column", ["melody", "lead"])
def test_short_extra_staff_with_lyrics_does_not_replace_singer(column):
    notes = make_melody("C4 D4 E4 F4") + make_tune(2) + make_chords(3)
    score = make_score(notes, lyric_counts={1: 4, 2: 64})
    assert {part for part, _ in get_marked_notes(score, column)} == {2}


@settings(max_examples=40)
@given(random_notes, st.sampled_from([1, 2**40]))
def test_auto_marks_nonempty_line_for_any_notes(notes, scale):
    notes = [note._replace(onset=note.onset * scale) for note in notes]
    onsets = [row["onset"] for row in get_event_rows(make_score(notes)) if row["melody"]]
    assert 0 < len(onsets) == len(set(onsets))


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(1, 3)), min_size=1, max_size=8), st.data())
def test_find_best_path_matches_exhaustive_search(candidates, data):
    onset, part = np.array(sorted(candidates)).T.copy()
    gain = np.array([data.draw(st.integers(1, 9)) for _ in onset], float)
    penalty = data.draw(st.sampled_from([0.5, 3, 11]))

    def score_path(path):
        if any(onset[a] >= onset[b] for a, b in pairwise(path)):
            return -np.inf
        return gain[list(path)].sum() - penalty * sum(part[a] != part[b] for a, b in pairwise(path))

    paths = (path for size in range(7) for path in combinations(range(len(onset)), size))
    actual = melody_decoding.find_best_path(onset, part, gain, penalty)
    assert score_path(actual.tolist()) == max(map(score_path, paths))


@pytest.mark.parametrize(("period", "expected_run_counts"), [(16, {4}), (4, {1, 2})])
def test_decode_melody_changes_part_only_for_long_runs(period, expected_run_counts):
    notes = get_work_notes(make_tune(1) + make_tune(2))
    probabilities = np.where(notes.onset // period % 2 == notes.part - 1, 0.95, 0.05)
    is_melody = melody_decoding.decode_melody(notes, Prediction(probabilities, 0))
    parts = notes.part[is_melody][notes.onset[is_melody].argsort()]
    assert np.count_nonzero(np.diff(parts)) + 1 in expected_run_counts


@pytest.mark.parametrize(
    ("part_probability", "rival_probability", "expected"),
    [(0.99, 0.01, True), (0.6, 0.01, False), (0.99, 0.8, False)],
)
def test_has_clear_part_requires_whole_part_without_rival(
    part_probability, rival_probability, expected
):
    notes = get_work_notes(make_tune(1) + make_tune(2))
    probabilities = np.where(notes.part == 1, 0.9, rival_probability)
    assert (
        melody_decoding.has_clear_part(notes, Prediction(probabilities, part_probability))
        is expected
    )


def test_auto_finds_tune_in_every_block_of_long_work(monkeypatch):
    monkeypatch.setattr(melody_model, "BLOCK_SIZE", 100)
    notes = make_bass(1) + make_chords(2) + make_tune(3) + make_bass(4) + make_chords(5)
    assert get_marked_notes(make_score(notes)) == [(3, name) for name in TUNE_PITCHES]


@pytest.mark.parametrize(
    ("name", "program", "family"),
    [
        ("Violino II", None, "violin"),
        ("Violoncelle", None, "low strings"),
        ("Viole", None, "viola"),
        ("Bass Clarinet", 32, "reed"),
        ("Corno inglese", None, "reed"),
        ("Corni in Es", None, "brass"),
        ("MELODY", 0, "melody"),
        ("Track 2", 73, "flute"),
        (None, None, "unknown"),
    ],
)
def test_classify_part_prefers_name_to_program(name, program, family):
    assert instruments.FAMILIES[instruments.classify_part(name, program)] == family


def test_tabulate_parts_counts_sounding_notes_of_each_part():
    notes = [Note(0, 1, "C3", TIE_START), Note(1, 1, "C3", TIE_STOP), *make_melody("E4 F4", 3)]
    score = make_score(
        notes, part_names={3: " Alto\n2", 2: "Silent"}, part_programs={1: 0}, lyric_counts={3: 2}
    )
    pieces = [score, make_score([]), Text(words=["a", "b"])]
    parts = tabulate_parts(pieces, [7, 8, 9], tabulate_pieces(pieces, [7, 8, 9])[1])
    assert [tuple(row.values()) for row in parts.to_pylist()] == [
        (7, 1, None, 0, 1, 0, 0),
        (7, 3, "Alto 2", None, 2, 2, 2),
        (9, 1, None, None, 2, 0, 2),
    ]


@pytest.mark.parametrize(("music", "is_model_used"), [("CDEF|", False), ("[CEG]" * 20, True)])
def test_tabulating_small_score_does_not_import_numba(music, is_model_used):
    program = (
        "import sys; from notegram.readers import formats; from notegram.ingest import tabulation\n"
        f"tabulation.tabulate_pieces(formats.parse_file(b'X:1\\nK:C\\n{music}', 'abc'), [0])\n"
        "assert 'numba' not in sys.modules\n"
        f"assert ('notegram.music.melody_model' in sys.modules) is {is_model_used}"
    )
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def test_auto_exceeds_highest_note_baseline_on_test_movement(data):
    (auto, highest_note, _), run_lengths = evaluate_example(
        next(melody_data.read_symphonies(["test"]))
    )
    assert auto > highest_note + 0.05
    assert np.median(run_lengths) >= 8
