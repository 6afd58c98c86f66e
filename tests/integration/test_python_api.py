"""The public functions, on each kind of data."""

import gc
import json
import math
from collections import Counter
from fractions import Fraction
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from nbclient import NotebookClient

import notegram
from corpus_factories import make_abc_tune, read_csv_results, read_csv_rows, write_files
from docs.write_reference import REFERENCE_PATH, render_reference
from notegram import config
from notegram.api import options
from notegram.cli import main
from notegram.errors import NotegramError
from notegram.notes import ReadWarning
from report_parsing import read_findings

CHORDS = [["I", "IV", "V7", "I"], ["i", "ii6", "V7", "i", "I"], ["I", "V7", "I"]]
NOTES = pd.DataFrame(
    {
        "work": ["up"] * 3 + ["down"] * 3,
        "onset": [0, Fraction(1, 3), "2/3"] * 2,
        "duration": [Fraction(1, 3)] * 6,
        "pitch": ["C4", "E4", "G4", "G4", "E4", "C4"],
        "composer": ["A"] * 3 + ["B"] * 3,
        "velocity": range(6),
    }
)


def compute_plugin_entropy(tokens):
    return -sum(n / len(tokens) * math.log2(n / len(tokens)) for n in Counter(tokens).values())


def get_order_0_entropies(result):
    rows = result.tables["entropy"].to_pylist()
    return {row.get("group"): row["ce"] for row in rows if row["order"] == 0}


@pytest.fixture
def sources(tmp_path):
    files = {
        f"{name}/{n}.abc": make_abc_tune(n + len(name)) for name in ("a", "bb") for n in (1, 5)
    }
    return write_files(tmp_path / "in", files)


@pytest.mark.parametrize(
    "sequences",
    [CHORDS, dict(zip("xyz", CHORDS, strict=True)), [np.array([60, 62, 60]), (60.0, 0.5)]],
)
def test_compute_entropy_of_sequences_equals_plugin_entropy(sequences):
    tokens = sequences.values() if isinstance(sequences, dict) else sequences
    expected = compute_plugin_entropy([token for sequence in tokens for token in sequence])
    result = notegram.compute_entropy(sequences, max_order=1)
    assert get_order_0_entropies(result) == {None: pytest.approx(expected)}


def test_labels_of_sequences_become_groups():
    result = notegram.compute_entropy(CHORDS, labels=["major", "minor", "major"], max_order=1)
    assert get_order_0_entropies(result) == {
        "major": pytest.approx(compute_plugin_entropy(CHORDS[0] + CHORDS[2])),
        "minor": pytest.approx(compute_plugin_entropy(CHORDS[1])),
    }


def test_labels_of_paths_become_groups(sources):
    result = notegram.compute_zipf([sources / "bb", sources / "a/1.abc"], labels=["two", "one"])
    groups = {row["source"]: row["group"] for row in result.tables["fits"].to_pylist()}
    assert groups == {"a/1.abc": "one", "bb/1.abc": "two", "bb/5.abc": "two"}


def test_note_table_groups_by_column_that_is_constant_within_works():
    result = notegram.compute_entropy(NOTES, by="composer", viewpoint="interval", mode="any")
    assert get_order_0_entropies(result) == {"A": 1, "B": 1}


def test_compute_zipf_counts_tokens_case_sensitively():
    pooled = notegram.compute_zipf(CHORDS).tables["pooled"].to_pylist()[0]
    assert (pooled["tokens"], pooled["types"]) == (12, 5)


def test_compute_surprisal_trains_on_in_memory_data(tmp_path):
    result = notegram.compute_surprisal(CHORDS[:2], train=CHORDS[2:])
    assert result.record["training"]["works_used"] == 1
    result.save(tmp_path)
    training = json.loads((tmp_path / "run.json").read_text())["training"]
    assert notegram.open_corpus(training["corpus"]["location"]).uri == f"{tmp_path}/train/corpus"


def test_find_pattern_returns_table_figure_and_csv(tmp_path):
    result = notegram.find_pattern(CHORDS, "V7 I")
    matches = result.tables["matches"].select(["work", "note"]).to_pylist()
    assert matches == [{"work": 1, "note": 3}, {"work": 3, "note": 2}]
    assert "2 occurrences" in result._repr_html_()
    assert isinstance(result.plot(), Figure)
    result.save(tmp_path)
    assert [row["found"] for row in read_csv_rows(tmp_path / "matches.csv")] == ["V7 I"] * 2


def test_save_writes_same_files_as_command(sources, tmp_path):
    def list_files(directory):
        paths = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
        return sorted(path for path in paths if "_notegram" not in path.parts)

    assert main(["entropy", str(sources), "--out", str(tmp_path / "cli"), "--max-order", "2"]) == 0
    result = notegram.compute_entropy(sources, max_order=2)
    result.save(tmp_path / "api")
    assert list_files(tmp_path / "api") == list_files(tmp_path / "cli")
    assert read_csv_results(tmp_path / "api") == read_csv_results(tmp_path / "cli")
    assert read_findings(tmp_path / "api") == read_findings(tmp_path / "cli")
    assert set(result.tables) == {path.stem for path in (tmp_path / "cli").glob("*.csv")}
    assert set(result.figure_names) == {path.stem for path in tmp_path.glob("cli/figures/*")}


def test_save_replaces_other_corpus_only_with_overwrite(tmp_path):
    notegram.compute_surprisal(CHORDS).save(tmp_path)
    result = notegram.compute_entropy(CHORDS[:2], max_order=1)
    with pytest.raises(NotegramError, match="overwrite"):
        result.save(tmp_path)
    assert (tmp_path / "surprisal.csv").exists()
    result.save(tmp_path, overwrite=True)
    assert not (tmp_path / "surprisal.csv").exists()


def test_result_files_are_removed_with_result(tmp_path):
    result = notegram.compute_entropy(CHORDS, scratch_directory=tmp_path)
    assert list(tmp_path.iterdir())
    del result
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_ingest_corpus_warns_about_failed_file_and_can_be_reopened(sources, tmp_path):
    write_files(sources, {"broken.mxl": "no zip"})
    with pytest.warns(ReadWarning, match="broken.mxl"):
        notegram.ingest_corpus(sources, tmp_path / "corpus")
    corpus = notegram.open_corpus(tmp_path / "corpus")
    assert notegram.compute_entropy(corpus, labels=[1, 1, 2, 2]).record["works_used"] == 4


def test_notebook_display_escapes_user_text():
    markup = notegram.compute_entropy(CHORDS, labels=["<b>", "<b>", "&"])._repr_html_()
    assert "&lt;b&gt;" in markup and "<b>" not in markup and "<table" in markup


@pytest.mark.parametrize(
    ("data", "keywords", "message"),
    [
        (CHORDS, {"max_ordr": 2}, "did you mean max_order"),
        (CHORDS, {"max_order": 0}, "max.order"),
        (CHORDS, {"labels": ["a"]}, "labels has 1 values; expected 3"),
        (CHORDS, {"format": "abc"}, "format applies only when data is paths"),
        (["I", "IV"], {}, "pass a list of sequences"),
        ([60, 62], {}, "item 1 of data is 60"),
        ([[60, None]], {}, "sequence 1 has the token None"),
        ([[60], [math.nan]], {}, "sequence 2 has the token nan"),
        ([], {}, "data is empty"),
        (7, {}, "data must be"),
        (NOTES.drop(columns="onset"), {}, "no column is named 'onset'"),
        (NOTES, {"by": "velocity"}, "must be constant within each work"),
        (pa.table({"onset": [0], "duration": [-1], "midi": [60]}), {}, "row 1"),
    ],
)
def test_invalid_argument_raises_error_that_names_it(data, keywords, message):
    with pytest.raises(NotegramError, match=message):
        notegram.compute_entropy(data, **keywords)


@pytest.mark.parametrize(
    ("options_type", "config_type"),
    [
        (options.EntropyOptions, config.Entropy),
        (options.ZipfOptions, config.Zipf),
        (options.SurprisalOptions, config.Surprisal),
        (options.FindOptions, config.Find),
    ],
)
def test_keyword_types_cover_all_config_fields(options_type, config_type):
    keywords = options_type.__annotations__.keys() - options.ReadOptions.__annotations__.keys()
    assert keywords - {"scratch_directory"} == config_type.model_fields.keys() - {"train"}


def test_reference_page_matches_docstrings():
    assert REFERENCE_PATH.read_text(encoding="utf-8") == render_reference()


def test_example_notebook_ends_in_figure():
    notebook = nbformat.read(Path(__file__).parents[2] / "examples/notes-to-figure.ipynb", 4)
    NotebookClient(notebook, timeout=300).execute()
    outputs = [cell.outputs[-1].data for cell in notebook.cells if cell.cell_type == "code"]
    assert "Predictive benefit" in outputs[1]["text/html"]
    assert "image/png" in outputs[-1]
