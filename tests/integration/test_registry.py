"""A new analysis, defined and registered in this module alone."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from corpus_factories import read_csv_rows, write_files
from notegram.cli import main
from notegram.commands import registry
from notegram.commands.analysis import Analysis
from notegram.config import AnalysisConfig, define_option
from notegram.report.html import Chapter, Section
from report_parsing import read_findings

HIGH_NOTES = pa.schema({"high_note_count": pa.int64()})


class HighNotesConfig(AnalysisConfig):
    min_midi: int = define_option(60, "count the notes at or above this pitch", "N", ge=0)


def compute_high_notes(context, config):
    def count_chunk(works, events):
        high_notes = events.filter(pc.field("midi") >= config.min_midi)
        return pa.table({"high_note_count": [len(high_notes)]})

    counts = context.select_works().map_chunks(["midi"], count_chunk, HIGH_NOTES).collect_table()
    total = pc.sum(counts["high_note_count"]).as_py()
    context.results.add_table("high_notes", pa.table({"high_note_count": [total]}))
    return {}


def describe_high_notes(result):
    return f"{result.read_rows('high_notes')[0]['high_note_count']} notes are high."


ANALYSIS = Analysis(
    name="high",
    config_type=HighNotesConfig,
    compute=compute_high_notes,
    table_names=["high_notes"],
    build_chapter=lambda result: Chapter([describe_high_notes(result)], Section("High notes", [])),
    build_summary=lambda result: [describe_high_notes(result)],
    crossover_note_count=10**6,
)


@pytest.fixture(autouse=True)
def register_analysis(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "ANALYSES", dict(registry.ANALYSES))
    registry.register_analysis("high", "Count high notes.", lambda: ANALYSIS)
    monkeypatch.chdir(write_files(tmp_path, {"scale.abc": "X:1\nL:1/4\nK:C\nCDEF|GABc|]\n"}))


def test_registered_analysis_runs_from_cli_with_generated_option(tmp_path, capsys):
    assert main(["high", "scale.abc", "--out", "out", "--min-midi", "69"]) == 0
    assert "3 notes are high." in capsys.readouterr().out
    assert read_csv_rows(tmp_path / "out/high_notes.csv") == [{"high_note_count": "3"}]
    assert "3 notes are high." in read_findings(tmp_path / "out")


def test_registered_analysis_runs_from_study_file(tmp_path):
    study = '[[corpus]]\nname = "scale"\nsources = ["scale.abc"]\nhigh = { min_midi = 65 }\n'
    write_files(tmp_path, {"study.toml": study})
    assert main(["run", "study.toml", "--out", "out"]) == 0
    for directory in ("out", "out/scale"):
        assert "5 notes are high." in read_findings(tmp_path / directory)
