from collections import Counter
from fractions import Fraction
from itertools import chain

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from notegram.config import Zipf
from notegram.music.units import NoteSequences, format_duration
from notegram.stages.zipf_measures import MAX_TAIL_TYPE_COUNT, measure_batch, measure_spectrum
from notegram.stages.zipf_schemas import FIT_SCHEMA, LIKELIHOOD_SCHEMA, UNIT_SCHEMA
from reference.units import group_gchords, split_fragments
from zipf_input import read_works

PITCHES = ["C4", "B-3", "B3", "F#5", "C10"]
DURATIONS = st.sampled_from([0, Fraction(1, 3), Fraction(1, 2), 1, 2, 10])
NOTES = st.tuples(st.integers(0, 12), DURATIONS, st.sampled_from(PITCHES))
SCORES = st.lists(NOTES, min_size=1, max_size=40)
TEXTS = st.lists(st.text("abeoßñ", min_size=1, max_size=5), min_size=1, max_size=30)
TOKEN_LISTS = st.lists(st.sampled_from(["V7", "v7", "I", "i", "ii-6"]), min_size=1, max_size=30)
PARAMETERS = ["z", "rz", "xi", "r0"]


def make_score(notes, divisions=6, work_id=0, fingerprint=0):
    onsets, durations, pitches = zip(*notes, strict=True)
    return {
        "work_id": work_id,
        "kind": "score",
        "divisions": divisions,
        "fingerprint": fingerprint,
        "onset": [onset * divisions for onset in onsets],
        "sounding_duration": [None if d is None else int(d * divisions) for d in durations],
        "pitch": pitches,
    }


def make_random_score(seed, note_count=600, **fields):
    rng = np.random.default_rng(seed)
    onsets = rng.integers(note_count // 2, size=note_count).tolist()
    durations, pitches = rng.zipf(2, note_count).tolist(), rng.choice(PITCHES, note_count)
    return make_score(zip(onsets, durations, pitches, strict=True), **fields)


def make_text(words, work_id=0, kind="text"):
    return {"work_id": work_id, "kind": kind, "fingerprint": 0, "word": words}


def make_batch(*works, list_type=pa.list_):
    schema = {"work_id": pa.int64(), "kind": pa.string()}
    schema |= dict.fromkeys(["divisions", "fingerprint"], pa.int64())
    schema |= dict.fromkeys(["onset", "sounding_duration"], list_type(pa.int64()))
    schema |= dict.fromkeys(["pitch", "word"], list_type(pa.string()))
    return pa.RecordBatch.from_pylist(works, pa.schema(schema))


def measure_rows(works, **options):
    rows = measure_batch(works, Zipf(**options)).to_pylist()
    return {(row.pop("work_id"), row["unit"], row["model"]): row for row in rows}


def get_values(row, names):
    return [row[name] for name in names]


def assert_row_matches_tokens(row, tokens, get_length):
    def get_tuples(column):
        return [tuple(item.values()) for item in row[column]]

    counts = Counter(tokens)
    assert (row["tokens"], row["types"]) == (len(tokens), len(counts))
    assert get_tuples("vocabulary") == [(t, get_length(t), count) for t, count in counts.items()]
    assert get_tuples("spectrum") == sorted(Counter(counts.values()).items())
    assert get_tuples("lengths") == sorted(Counter(map(get_length, tokens)).items())
    token_counts = sorted({round(i) for i in np.geomspace(1, len(tokens), 50)})
    type_counts = [len(set(tokens[:i])) for i in token_counts]
    assert get_tuples("heaps") == list(zip(token_counts, type_counts, strict=True))
    if len(counts) >= 10:
        slope = np.polyfit(np.log(token_counts), np.log(type_counts), 1)[0]
        assert row["heaps_nu"] == approx(slope)


def count_members(row, separator):
    """Count the atomic units within the compound units of `row`."""
    return Counter(
        member
        for entry in row["vocabulary"]
        for member in entry["token"].split(separator) * entry["count"]
    )


@given(st.lists(st.tuples(SCORES, st.sampled_from([6, 12, 960])), min_size=1, max_size=4))
def test_measure_batch_matches_reference_for_scores_with_any_divisions(works):
    rows = measure_rows(make_batch(*(make_score(*work, work_id=i) for i, work in enumerate(works))))
    for work_id, (notes, _) in enumerate(works):
        chords = group_gchords(notes)
        labels, chord_labels = list(chain(*chords)), ["&".join(chord) for chord in chords]
        assert_row_matches_tokens(rows[work_id, "notes", "real"], labels, lambda _: 1)
        assert_row_matches_tokens(
            rows[work_id, "gchords", "real"], chord_labels, lambda label: label.count(":")
        )
        assert count_members(rows[work_id, "ngca", "real"], " ") == Counter(labels)


@given(st.lists(TEXTS, min_size=1, max_size=3))
def test_measure_batch_matches_reference_for_texts(works):
    batch = make_batch(*(make_text(words, i) for i, words in enumerate(works)))
    rows = measure_rows(batch, null_model=True)
    assert len(rows) == 3 * len(works)
    for work_id, words in enumerate(works):
        assert_row_matches_tokens(rows[work_id, "words", "real"], words, len)
        assert_row_matches_tokens(rows[work_id, "fragments", "real"], split_fragments(words), len)
        ngca_row = rows[work_id, "ngca", "real"]
        assert count_members(ngca_row, "-") == Counter(split_fragments(words))
        for entry in ngca_row["vocabulary"]:
            assert entry["length"] == len(entry["token"].replace("-", ""))


@given(st.lists(TOKEN_LISTS, min_size=1, max_size=3))
def test_measure_batch_preserves_case_of_token_sequences(works):
    rows = measure_rows(make_batch(*(make_text(t, i, "tokens") for i, t in enumerate(works))))
    assert len(rows) == 2 * len(works)
    for work_id, tokens in enumerate(works):
        assert_row_matches_tokens(rows[work_id, "tokens", "real"], tokens, lambda _: 1)
        ngca_row = rows[work_id, "ngca", "real"]
        assert count_members(ngca_row, " ") == Counter(tokens)
        for entry in ngca_row["vocabulary"]:
            assert entry["length"] == len(entry["token"].split())


def test_measure_batch_joins_notes_of_ngca_units_with_spaces():
    notes = [(onset, 1, pitch) for onset, pitch in enumerate(["B-3", "C4", "D4", "B-3", "C4"])]
    assert measure_rows(make_batch(make_score(notes)))[0, "ngca", "real"]["vocabulary"] == [
        {"token": "1.0:B-3 1.0:C4", "length": 2, "count": 2},
        {"token": "1.0:D4", "length": 1, "count": 1},
    ]


def test_note_sequences_skip_tie_continuations_and_keep_event_indices():
    tied = make_score([(0, 2, "G4"), (1, None, "G4"), (0, 1, "C4"), (1, 1, "D4")])
    sequences = NoteSequences.from_scores(make_batch(tied, make_score([(1, 1, "E4")])), False)
    labels = sequences.labels.take(sequences.label_indices).to_pylist()
    assert labels == ["1.0:C4", "2.0:G4", "1.0:D4", "1.0:E4"]
    assert sequences.event_indices.tolist() == [2, 0, 3, 4]
    assert sequences.chord_offsets.tolist() == [0, 2, 3, 4]


@given(st.integers(0, 10**9), st.integers(1, 2**40))
def test_format_duration_round_trips_through_fraction(ticks, divisions):
    for quarters in Fraction(ticks, divisions), Fraction(ticks, 2 ** (divisions % 41)):
        assert Fraction(format_duration(quarters)) == quarters


def test_null_model_preserves_notes_and_gchord_sizes_of_each_score():
    batch = make_batch(make_random_score(1), make_random_score(2, work_id=1))
    rows = measure_rows(batch, null_model=True)
    assert len(rows) == 10
    for work_id in range(2):
        real, shuffled = (rows[work_id, "gchords", model] for model in ("real", "shuffled"))
        assert shuffled["lengths"] == real["lengths"]
        assert shuffled["vocabulary"] != real["vocabulary"]
        assert count_members(shuffled, "&") == count_members(real, "&")
        assert count_members(rows[work_id, "ngca", "shuffled"], " ") == count_members(real, "&")
        chords = [entry["token"].split("&") for entry in shuffled["vocabulary"]]
        assert chords == [sorted(chord) for chord in chords]


def test_measure_batch_depends_on_seed_and_fingerprint_but_not_on_batch_or_work_id():
    options = {"null_model": True, "min_notes": 0}
    work = make_random_score(1, fingerprint=-5)
    expected = measure_rows(make_batch(work), **options)
    others = [make_random_score(seed, work_id=seed) for seed in (1, 3)]
    works = [others[0], make_text(["a", "rose"], 2), others[1], work | {"work_id": 9}]
    rows = measure_rows(make_batch(*works, list_type=pa.large_list).slice(1), **options)
    assert all(rows[9, unit, model] == row for (_, unit, model), row in expected.items())
    assert measure_rows(make_batch(work), seed=1, **options) != expected
    assert measure_rows(make_batch(work | {"fingerprint": 5}), **options) != expected


def test_measure_batch_tests_every_unit_when_note_count_reaches_min_notes():
    batch = make_batch(make_random_score(1, 600), make_random_score(1, 599, work_id=1))
    for (work_id, _, _), row in measure_rows(batch, min_notes=600).items():
        assert row["zm_rss"] is not None
        assert (row["mle_favoured"] is None) == (work_id == 1)
        assert (row["power_law"] is None) == (row["tail_types"] is None) == (work_id == 1)


def test_tail_runs_changes_only_pass_share():
    batch = make_batch(*(make_random_score(n, work_id=n, fingerprint=n) for n in range(4)))
    one_run, five_runs = (measure_rows(batch, min_notes=0, tail_runs=n) for n in (1, 5))
    pass_shares = {row.pop("pass_share") for row in five_runs.values()}
    assert pass_shares <= {pass_count / 5 for pass_count in range(6)}
    assert pass_shares - {0, 1}
    assert all(row.pop("pass_share") == (row["power_law"] == "pass") for row in one_run.values())
    assert one_run == five_runs


def test_measure_batch_returns_no_rows_for_empty_batch():
    assert measure_batch(make_batch(), Zipf()).equals(pa.RecordBatch.from_pylist([], UNIT_SCHEMA))


def test_measure_spectrum_equals_the_fits_of_a_single_work():
    row = measure_rows(make_batch(make_random_score(1)))[0, "gchords", "real"]
    spectrum = list(zip(*(point.values() for point in row["spectrum"][::-1]), strict=True))
    expected = {name: row[name] for name in FIT_SCHEMA.names + LIKELIHOOD_SCHEMA.names} | {
        "heaps_nu": None
    }
    assert measure_spectrum(*spectrum, Zipf(), note_count=4999) == expected
    assert measure_spectrum(*spectrum, Zipf(), note_count=5000)["tail_types"] == row["types"]


def test_measure_spectrum_samples_types_above_the_limit():
    frequencies = np.unique(np.geomspace(1, 1e6, 3000).astype(np.int64))
    survival_counts = (5e7 * frequencies**-1.25).astype(np.int64)  # γ = 2.25
    counts = -np.diff(survival_counts, append=0)
    row = measure_spectrum(frequencies[counts > 0], counts[counts > 0], Zipf(), 10**8)
    assert (row["types"], row["tail_types"]) == (50_000_000, MAX_TAIL_TYPE_COUNT)
    gammas = get_values(row, ["gamma_hill", "gamma_moment", "gamma_kernel"])
    assert gammas == approx([2.25] * 3, abs=0.1)


def test_measure_batch_matches_independent_values_for_beethoven_op_125(data):
    """The paper's parameters for notes agree with the expected values to 1%."""
    works = read_works(data / "beethoven/symphonies/Beethoven_Op.125_1.mxl")
    notes, chords, ngca = measure_rows(works, written=True).values()
    assert get_values(notes, ["tokens", "types"]) == [27_714, 614]
    assert get_values(notes, PARAMETERS) == approx([1.994, 56.3, 0.582, 26.5], rel=2e-3)
    assert get_values(notes, ["z_se", "xi_se"]) == approx([0.03, 0.003], rel=0.2)
    assert get_values(chords, ["tokens", "types"]) == [3801, 2757]
    assert get_values(chords, PARAMETERS) == approx([0.496, -0.65, None, None], abs=5e-3)
    assert get_values(ngca, ["tokens", "z", "xi"]) == approx([9080, 0.715, 0.22], rel=0.05)
    assert get_values(notes, ["better_fit", "power_law"]) == ["stretched_exponential", "fail"]
    assert get_values(chords, ["better_fit", "power_law"]) == ["zipf_mandelbrot", "pass"]
    sounding = measure_rows(works)[0, "notes", "real"]
    assert get_values(sounding, ["tokens", "types"]) == [25_007, 948]
    assert get_values(sounding, PARAMETERS) == approx([1.591, 31.9, 0.459, 12.8], rel=2e-3)


def test_measure_batch_matches_independent_values_for_robinson_crusoe(data):
    words, fragments, ngca = measure_rows(read_works(data / "texts/crusoe.txt")).values()
    assert get_values(words, ["tokens", "types"]) == [121_459, 6042]
    assert get_values(fragments, ["tokens", "types"]) == [266_994, 1085]
    assert get_values(words, PARAMETERS) == approx([1.245, 4.47, 0.307, 0.523], rel=2e-3)
    assert get_values(fragments, PARAMETERS) == approx([1.404, 6.92, 0.362, 1.43], rel=2e-3)
    assert get_values(ngca, ["tokens", "z"]) == approx([70_500, 0.75], rel=0.02)
