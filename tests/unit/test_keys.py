"""Key segments, key resolution and `key_source`."""

import numpy as np
import pytest
from music21 import interval, note, stream

from bench import keys as key_benchmark
from notegram.ingest import tabulation
from notegram.music.score import DeclaredKey
from notegram.readers import formats
from score_factories import Note, get_event_rows, get_work_row, make_melody, make_score

G_MAJOR = "D4 G4 A4 B4 C5 D5 B4 G4 E4 A4 F#4 D4 G4 B4 A4 F#4 G4"
G_MINOR = "D4 G4 A4 B-4 C5 D5 B-4 G4 E-4 A4 F#4 D4 G4 B-4 A4 F#4 G4"
E_MINOR = "B3 E4 F#4 G4 A4 B4 G4 E4 C4 F#4 D#4 B3 E4 G4 F#4 D#4 E4"
DEFAULT_G = DeclaredKey(0, 1, "major", by_default=True)


def describe_key(notes, *keys, **fields):
    work = get_work_row(make_score(notes, keys=list(keys), **fields))
    return f"{work['tonic']} {work['mode']} {work['key_source']}"


def transpose_pitches(pitches, interval_name):
    step = interval.Interval(interval_name)
    return " ".join(note.Note(name).transpose(step).nameWithOctave for name in pitches.split())


@pytest.mark.parametrize(
    ("pitches", "keys", "expected"),
    [
        (G_MINOR, [DeclaredKey(0, 1, "major")], "G major declared"),
        (G_MAJOR, [DeclaredKey(0, -2, "minor")], "G minor declared"),
        (G_MAJOR, [DeclaredKey(0, -1, "dorian")], "G dorian declared"),
        (G_MAJOR, [DeclaredKey(0, -1, "lydian")], "B- lydian declared"),
        (G_MAJOR, [DeclaredKey(0, 3, "aeolian")], "F# minor declared"),
        (G_MAJOR, [DeclaredKey(0, 1, "minor"), DeclaredKey(0, 1)], "E minor declared"),
        (G_MAJOR, [DEFAULT_G], "G major checked"),
        (G_MINOR, [DEFAULT_G], "G minor corrected"),
        ("G4 B4 B-4 G4", [DEFAULT_G], "G major checked"),
        (G_MAJOR, [DeclaredKey(0, 1)], "G major signature"),
        (E_MINOR, [DeclaredKey(0, 1)], "E minor signature"),
        (G_MAJOR, [], "G major inferred"),
        (G_MINOR, [], "G minor inferred"),
        (transpose_pitches(G_MAJOR, "-m2"), [], "F# major inferred"),
        (transpose_pitches(G_MAJOR, "-A1"), [], "G- major inferred"),
        (transpose_pitches(G_MINOR, "m2"), [], "A- minor inferred"),
        ("", [DEFAULT_G], "None None None"),
    ],
)
def test_resolve_keys_gives_key_and_source_for_single_line(pitches, keys, expected):
    assert describe_key(make_melody(pitches), *keys) == expected


@pytest.mark.parametrize(
    ("melody", "bass", "expected"),
    [
        ("G4 F#4 E4", "E3 B2 E3", "E minor corrected"),
        ("G4 F#4 E4", "E3 B2 C3", "G major checked"),
        ("E4 F#4 G4", "E3 B2 E3", "G major checked"),
        ("B-4 B-4 G4", "G3 D3 G3", "G major checked"),
    ],
)
def test_default_major_becomes_relative_minor_when_melody_and_bass_end_on_it(
    melody, bass, expected
):
    assert describe_key(make_melody(melody) + make_melody(bass, part=2), DEFAULT_G) == expected


@pytest.mark.parametrize(
    ("key", "tune", "expected"),
    [
        ("D", "EBBA B2 EB|B2 AB dBAG|FDAD BDAD|EBBA B2 EB|B2 AB defg|DEFD E4|", "E dorian"),
        ("G", "EFGA|BGE2|^DEFD|E4|BAGF|EG^DF|E4|", "E minor"),
        ("D", "A2ce a2ec|G2BG dGBG|A2ce a2ea|gedB A4|A2ce e2cA|eAGB A4|", "A mixolydian"),
        ("G", "G2Bd g2dB|c2AF G2D2|G2Bd g2dB|cAGF E4|", "G major"),
        ("G", "BGEG E4|", "G major"),
    ],
)
def test_default_major_moves_to_final_only_when_whole_tune_supports_it(key, tune, expected):
    (score,) = formats.parse_file(f"X:1\nM:4/4\nL:1/8\nK:{key}\n{tune}".encode(), "abc")
    work = get_work_row(score)
    assert f"{work['tonic']} {work['mode']}" == expected


@pytest.mark.parametrize(
    ("melody", "bass", "expected"),
    [
        (f"{G_MAJOR} E4", "G2 G2 D3 G2 C3 G2 G2 B2 C3 D3 D3 D3 G2 G2 D3 D3 G2 E3", "G major"),
        (f"{E_MINOR} B4", "E2 E2 B2 E2 A2 E2 E2 G2 A2 B2 B2 B2 E2 E2 B2 B2 E2 B2", "E minor"),
    ],
)
def test_default_major_before_key_change_is_judged_by_all_its_notes(melody, bass, expected):
    notes = make_melody(f"{melody} C5") + make_melody(bass, part=2)
    assert describe_key(notes, DEFAULT_G, DeclaredKey(18, -3, "minor")).startswith(expected)


@pytest.mark.parametrize("keys", [[], [DeclaredKey(0, 1)], [DEFAULT_G]])
def test_causal_tonic_does_not_depend_on_same_or_later_onsets(keys):
    notes = make_melody(f"{E_MINOR} {G_MINOR}") + make_melody(G_MAJOR, part=2)

    def get_tonics(notes, last_onset):
        rows = get_event_rows(make_score(notes, keys=keys))
        return {(r["onset"], r["causal_tonic"]) for r in rows if r["onset"] <= last_onset}

    for onset in range(34):
        prefix = [note for note in notes if note.onset < onset] + [Note(onset, 9, "C#4")]
        assert get_tonics(prefix, onset) == get_tonics(notes, onset)


@pytest.mark.parametrize(
    ("pitches", "keys", "expected"),
    [(G_MAJOR, [], 7), (E_MINOR, [DeclaredKey(0, 1)], 4), (E_MINOR, [DEFAULT_G], 7)],
)
def test_causal_tonic_is_stated_or_converges_to_key(pitches, keys, expected):
    scores = [make_score(make_melody(G_MINOR)), make_score(make_melody(pitches), keys=keys)]
    _, events = tabulation.tabulate_pieces(scores, [0, 1])
    assert events["causal_tonic"][-1].as_py() == expected


def test_find_stated_keys_ignores_restated_and_unused_keys():
    keys = [
        DeclaredKey(0, 1, "minor"),
        DeclaredKey(1, 1, "minor"),  # restated
        DeclaredKey(2, 1),  # its signature restated
        DeclaredKey(3, 1, "major"),
        DeclaredKey(4, -1, "dorian"),
        DeclaredKey(50, 4, "major"),  # after the last note
    ]
    rows = get_event_rows(make_score(make_melody("C4 C4 C4 C4 C4"), keys=keys))
    actual = [(row["segment"], row["tonic"], row["mode"]) for row in rows]
    assert actual == [*[(0, 4, "minor")] * 3, (1, 7, "major"), (2, 7, "dorian")]


def test_find_stated_keys_starts_segment_when_key_follows_its_signature():
    rows = get_event_rows(
        make_score(make_melody(G_MAJOR), keys=[DeclaredKey(0, 1), DeclaredKey(12, 1, "minor")])
    )
    assert (rows[-1]["segment"], rows[-1]["tonic"], rows[-1]["mode"]) == (1, 4, "minor")


def test_resolve_keys_estimates_each_segment_separately():
    keys = [DeclaredKey(0, 1), DeclaredKey(17, -2)]
    rows = get_event_rows(make_score(make_melody(f"{G_MAJOR} {G_MINOR}"), keys=keys))
    assert [(row["tonic"], row["mode"]) for row in rows[16:18]] == [(7, "major"), (7, "minor")]


@pytest.mark.parametrize("tune", [G_MAJOR, G_MINOR])
@pytest.mark.parametrize("interval_name", ["P1", "m3", "M3", "P4", "P5", "M6", "m7"])
def test_unspelled_score_is_spelled_in_estimated_key(tune, interval_name):
    pitches = transpose_pitches(tune, interval_name)
    placeholders = " ".join(note.Note(n.midi).nameWithOctave for n in make_melody(pitches))
    rows = get_event_rows(make_score(make_melody(placeholders), spelled=False))
    assert " ".join(row["pitch"] for row in rows) == pitches


@pytest.mark.parametrize("profile", key_benchmark.PROFILES)
def test_score_keys_by_profile_matches_music21(profile):
    for pitches in (G_MAJOR, E_MINOR, "C4 C4 E4 F4 A4 A4 A4 D4", "F#4 B4 B4 D5 A4 E4 E4 E4"):
        expected = profile().getSolution(stream.Stream([note.Note(n) for n in pitches.split()]))
        segments = key_benchmark.label_segments(
            [make_score(make_melody(pitches), keys=[DeclaredKey(0, 0, "major")])], "key"
        )
        actual = key_benchmark.score_keys_by_profile(profile, segments.notes).argmax()
        assert actual == expected.tonic.pitchClass + 12 * (expected.mode == "minor")


def test_essen_major_counts_match_reference_and_model_exceeds_profiles():
    essen = list(key_benchmark.read_scores(key_benchmark.list_european_essen_files()))
    works, _ = tabulation.tabulate_pieces(essen, range(len(essen)))
    is_major = np.array(works["mode"]) == "major"
    assert is_major.sum() == pytest.approx(6_225, rel=0.005)
    assert np.array(works["notes"])[is_major].sum() == pytest.approx(307_948, rel=0.005)
    model_accuracy, *profile_accuracies = key_benchmark.compute_accuracies(
        key_benchmark.label_segments(essen, "tonic")
    )
    assert model_accuracy > max(profile_accuracies)
