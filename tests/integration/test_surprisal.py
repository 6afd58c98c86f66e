import json
from statistics import fmean

import numpy as np
import pyarrow.parquet as pq
import pytest

import notegram
from corpus_factories import (
    make_abc_tune,
    make_chunk_sized_tunes,
    make_midi_pitches,
    read_csv_results,
    read_csv_rows,
    write_files,
)
from notegram import config
from notegram.algorithms.ppm import MEASURES
from notegram.cli import main
from notegram.commands import surprisal, surprisal_results, surprisal_tasks
from notegram.commands.ingest import ingest
from notegram.errors import NotegramError
from reference import ppm as reference
from report_parsing import read_findings

SEEDS = [*range(8), 0]  # the last tune is a copy of the first


def ingest_tunes(engine, directory, seeds):
    files = {f"{index}.abc": make_abc_tune(seed) for index, seed in enumerate(seeds)}
    return ingest(engine, [str(write_files(directory / "in", files))], str(directory / "corpus"))


@pytest.fixture(scope="module")
def corpus(engine, tmp_path_factory):
    return ingest_tunes(engine, tmp_path_factory.mktemp("surprisal"), SEEDS)


def read_notes(corpus, output_directory):
    """Return the per-note results joined to the events, in the order of the files."""
    works = pq.read_table(f"{corpus.uri}/works", columns=["work_id", "source"])
    events = pq.read_table(f"{corpus.uri}/events", columns=["work_id", "note", "midi"])
    notes = pq.read_table(output_directory / "surprisal").join(events, ["work_id", "note"])
    return notes.join(works, "work_id").sort_by([("source", "ascending"), ("note", "ascending")])


def get_measures(notes):
    return np.column_stack([notes[name] for name in MEASURES])


def make_lines(seeds):
    return [[make_midi_pitches(seed)] for seed in seeds]


def test_cross_validation_matches_reference_and_keeps_copies_in_one_fold(engine, corpus, tmp_path):
    surprisal.run(engine, corpus, str(tmp_path), config.Surprisal(folds=4))
    folds = [row["fold"] for row in read_csv_rows(tmp_path / "surprisal.csv")]
    assert sorted(folds[:8]) == list("11223344")
    assert folds[8] == folds[0]
    notes = read_notes(corpus, tmp_path)
    assert notes["symbol"].to_pylist() == notes["midi"].to_pylist()
    expected = reference.cross_validate(make_lines(SEEDS), folds)
    np.testing.assert_allclose(get_measures(notes), expected, rtol=1e-9)


def test_train_matches_reference_and_counts_overlapping_works(engine, corpus, tmp_path):
    scored_corpus = ingest_tunes(engine, tmp_path, [0, 20])
    settings = config.Surprisal(train=[corpus.uri], max_order=2)
    record = surprisal.run(engine, scored_corpus, str(tmp_path / "out"), settings)
    assert record["training"]["scored_works_in_it"] == 1
    scored, training = make_lines([0, 20]), make_lines(SEEDS)
    alphabet = {pitch for (melody,) in scored + training for pitch in melody}
    expected = [*reference.compute_measures(training, scored, alphabet, [reference.Variant(2)] * 2)]
    actual = get_measures(read_notes(scored_corpus, tmp_path / "out"))
    np.testing.assert_allclose(actual, expected, rtol=1e-9)


def test_linked_viewpoint_writes_readable_symbols(engine, corpus, tmp_path):
    surprisal.run(engine, corpus, str(tmp_path), config.Surprisal(viewpoint="pitch+interval"))
    assert read_notes(corpus, tmp_path)["symbol"][:2].to_pylist() == ["(64, 4)", "(67, 3)"]


def test_findings_quote_the_stored_results(corpus, tmp_path):
    assert not main(["surprisal", corpus.uri, "--out", str(tmp_path), "--show", "3.abc"])
    text, notes = read_findings(tmp_path), read_notes(corpus, tmp_path).to_pylist()
    assert f"averages {fmean(note['ic'] for note in notes):.2f} bits" in text
    minimum = min(read_csv_rows(tmp_path / "surprisal.csv"), key=lambda row: float(row["ic"]))
    assert f"({minimum['source']}), at {float(minimum['ic']):.2f} bits" in text
    peak = max((note for note in notes if note["source"] == "3.abc"), key=lambda note: note["ic"])
    location = f"{peak['pitch']} in bar {peak['bar']} (note {peak['note']})"
    assert f"{location}, at {peak['ic']:.1f}" in text


MODEL_OPTIONS = [
    {"viewpoint": "scale_degree"},
    {"model": "idyom", "viewpoint": "scale_degree,interval+duration", "stores": "both"},
    {"model": "mixture"},
]


def run_surprisal(engine, corpus, output_directory, **options):
    """Run the analysis, and return the content of its CSV files."""
    surprisal.run(engine, corpus, str(output_directory), config.Surprisal(**options))
    return read_csv_results(output_directory)


def test_idyom_learns_the_works_of_a_fold_in_order_of_source(engine, corpus, tmp_path):
    run_surprisal(engine, corpus, tmp_path, model="idyom", folds=2)
    folds = [row["fold"] for row in read_csv_rows(tmp_path / "surprisal.csv")]
    variants = reference.Variant(None), reference.Variant(None, "x", update_exclusion=True)
    expected = reference.cross_validate(make_lines(SEEDS), folds, variants, learns=True)
    np.testing.assert_allclose(get_measures(read_notes(corpus, tmp_path)), expected, rtol=1e-9)


def test_tokens_are_predicted_and_written_exactly():
    sequences = [["I", "IV", "V7", "I"], ["i", "ii°6", "V7", "i"], ["I", "=V", "I"]]
    tables = notegram.compute_surprisal(sequences, distributions=True).tables
    notes, folds = tables["surprisal_notes"], tables["surprisal"]["fold"].to_pylist()
    assert notes["symbol"].to_pylist() == [token for tokens in sequences for token in tokens]
    expected = reference.cross_validate([[tokens] for tokens in sequences], folds)
    np.testing.assert_allclose(get_measures(notes), expected, rtol=1e-9)
    assert set(tables["surprisal_distributions"]["symbol"].to_pylist()) == set().union(*sequences)


@pytest.mark.parametrize("options", MODEL_OPTIONS)
def test_distributions_sum_to_one_and_give_each_notes_surprisal(engine, corpus, tmp_path, options):
    run_surprisal(engine, corpus, tmp_path, distributions=True, **options)
    notes = read_csv_rows(tmp_path / "surprisal_notes.csv")
    probabilities = {
        (row["source"], row["note"], row["symbol"]): float(row["probability"])
        for row in read_csv_rows(tmp_path / "surprisal_distributions.csv")
    }
    assert np.reshape([*probabilities.values()], (len(notes), -1)).sum(axis=1) == pytest.approx(1)
    actual = [probabilities[note["source"], note["note"], note["symbol"]] for note in notes]
    assert actual == pytest.approx([2 ** -float(note["ic"]) for note in notes])


@pytest.mark.parametrize("options", MODEL_OPTIONS)
def test_saved_model_predicts_as_its_training_corpus_does(engine, corpus, tmp_path, options):
    stimuli = ingest_tunes(engine, tmp_path, [30, 31])
    expected = run_surprisal(engine, stimuli, tmp_path / "trained", train=[corpus.uri], **options)
    run_surprisal(engine, corpus, tmp_path / "out", save_model=True, **options)
    model_directory = str(tmp_path / "out/surprisal_model")
    assert run_surprisal(engine, stimuli, tmp_path / "out", load_model=model_directory) == expected
    # The run above replaced the results that the model was part of, and must have kept it.
    arguments = [stimuli.uri, "--load-model", model_directory, "--out", str(tmp_path / "again")]
    assert not main(["surprisal", *arguments])
    assert read_csv_results(tmp_path / "again") == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [({"note_count": 1}, "do not match"), ({"format_version": 2}, "invalid: format_version")],
)
def test_load_model_raises_when_header_is_edited(engine, corpus, tmp_path, change, message):
    run_surprisal(engine, corpus, tmp_path / "out", save_model=True)
    path = tmp_path / "out/surprisal_model/model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(NotegramError, match=message):
        run_surprisal(engine, corpus, tmp_path / "other", load_model=str(path.parent))


@pytest.mark.parametrize("options", MODEL_OPTIONS)
def test_results_do_not_depend_on_how_chunks_are_grouped(
    engine, corpus, tmp_path, monkeypatch, options
):
    files = write_files(tmp_path / "in", make_chunk_sized_tunes(3))
    scored = ingest(engine, [str(files)], str(tmp_path / "corpus"))
    assert len(scored.chunks) > 1
    expected = run_surprisal(engine, scored, tmp_path / "one", train=[corpus.uri], **options)
    monkeypatch.setattr(surprisal_tasks, "_MIN_TASK_NOTE_COUNT", 1)
    run_surprisal(engine, scored, tmp_path / "many", train=[corpus.uri], **options)
    assert read_csv_results(tmp_path / "many") == expected


@pytest.mark.parametrize("options", MODEL_OPTIONS)
def test_probe_tones_share_the_surprisal_of_their_context(data, options):
    if not (probes := data.parent / "faults/probe-tones").is_dir():
        pytest.skip("needs the probe tones in `faults`, beside NOTEGRAM_DATA")
    options = options | {"train": "music21:essenFolksong/kinder0.abc"}
    inferred, given = (
        notegram.compute_surprisal(probes, key=key, **options).tables["surprisal_notes"]["ic"]
        for key in (None, "C:major")
    )
    contexts = np.reshape(inferred, (12, -1))[:, :-1]
    assert (contexts == contexts[0]).all()
    a, b_flat, b = np.reshape(given, (12, -1))[-3:, -1]
    assert b_flat > max(a, b)


def test_notes_table_is_omitted_with_a_notice_above_the_limit(
    corpus, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(surprisal_results, "MAX_NOTE_ROWS", 100)
    assert not main(["surprisal", corpus.uri, "--out", str(tmp_path)])
    assert not (tmp_path / "surprisal_notes.csv").exists()
    assert "surprisal_notes.csv is omitted above 100 notes" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model_memory": 1e-5}, "a model of 360 notes, but --model-memory 1e-05 allows"),
        ({"viewpoint": "pitch,interval"}, "require --model idyom"),
        ({"model": "idyom", "viewpoint": "pitch,duration"}, "duration cannot predict pitch"),
        ({"load_model": "absent", "max_order": 3}, "--max-order cannot be combined"),
        ({"model": "mixture", "max_order": 3}, "--max-order does not apply"),
        ({"load_model": "absent"}, "model.json does not exist"),
    ],
)
def test_surprisal_raises_when_options_are_unusable(corpus, options, message):
    with pytest.raises(NotegramError, match=message):
        notegram.compute_surprisal(corpus, **options)
