from pathlib import Path

import pytest

from notegram.commands.study_file import load_study
from notegram.errors import NotegramError

STUDY = '[[corpus]]\nname = "folk"\nsources = ["tunes", "s3://b/k"]\n[corpus.entropy]\nruns = 3\n'


def load_study_text(tmp_path, text, encoding="utf-8", **options):
    (tmp_path / "study.toml").write_bytes(text.encode(encoding))
    return load_study(str(tmp_path / "study.toml"), **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_load_study_resolves_sources_against_study_directory(tmp_path, encoding):
    [corpus] = load_study_text(tmp_path, STUDY.replace("\n", "\r\n"), encoding).corpora
    [(analysis, config)] = corpus.analyses
    assert corpus.config.sources == [f"{tmp_path}/tunes", "s3://b/k"]
    assert (analysis.name, config.runs) == ("entropy", 3)


def test_load_study_resolves_surprisal_training_paths(tmp_path):
    text = STUDY + '[corpus.surprisal]\ntrain = ["ballads"]\n'
    [corpus] = load_study_text(tmp_path, text).corpora
    assert corpus.analyses[1][1].train == [f"{tmp_path}/ballads"]


def test_load_study_replaces_sources_by_corpus_name(tmp_path):
    study = load_study_text(tmp_path, STUDY, source_overrides={"folk": ["other"]})
    assert study.corpora[0].config.sources == ["other"]
    with pytest.raises(NotegramError, match="no corpus 'flok'; did you mean folk"):
        load_study_text(tmp_path, STUDY, source_overrides={"flok": ["other"]})


@pytest.mark.parametrize(
    ("original", "replacement", "message"),
    [
        ("runs", "rnus", r"unknown key corpus\[1\].entropy.rnus; did you mean runs"),
        ("sources", "source", r"unknown key corpus\[1\].source; did you mean sources"),
        ("corpus.entropy", "corpus.entrpy", "entrpy; did you mean entropy"),
        ("= 3", "= -3", r"corpus\[1\].entropy.runs: .* greater than"),
        ("runs = 3", "viewpoint = 'pich'", r"corpus\[1\].entropy.viewpoint: .*pich"),
        ("runs = 3", "published.benefit = [1]", "published.benefit; did you mean benefit_pct"),
        ('"folk"', '"../folk"', r"corpus\[1\].name"),
        ('"folk"', '"Figures"', "already used or reserved"),
        ("[corpus.entropy]\nruns = 3", "", r"corpus\[1\] has no analysis"),
        ("= 3", "= three", "not valid TOML.*line 5"),
    ],
)
def test_load_study_names_invalid_key(tmp_path, original, replacement, message):
    with pytest.raises(NotegramError, match=message):
        load_study_text(tmp_path, STUDY.replace(original, replacement))


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[2].glob("conf/studies/*.toml")))
def test_load_study_accepts_shipped_study(path):
    assert load_study(str(path)).corpora
