"""Corpora as each release wrote them, from `stored/sources` and `stored/regions.csv`."""

import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from corpus_factories import (
    make_abc_tune,
    read_corpus_tables,
    read_csv_rows,
    read_published_files,
    write_files,
)
from notegram import config
from notegram.commands import zipf
from notegram.commands.ingest import ingest
from notegram.commands.status import get_corpus_status
from notegram.corpus import schemas
from notegram.corpus.manifest import Corpus
from notegram.errors import NotegramError

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(params=sorted(path.name for path in STORED.glob("format-*")))
def directory(request, tmp_path):
    return shutil.copytree(STORED / request.param, tmp_path / "corpus")


def test_stored_corpus_is_read_in_current_format(directory):
    corpus = Corpus.open(str(directory))
    for name, schema in schemas.TABLE_SCHEMAS.items():
        assert corpus.read_schema(name).names[: len(schema)] == schema.names
    assert corpus.read_table("works", 0, ["status", "region"]).to_pydict() == {
        "status": ["ok"] * 3,
        "region": [None, "north", "north"],
    }
    status = get_corpus_status(corpus)
    assert status.works["format"] == {"abc": 2, "hti": 1}
    assert sorted(status.examples.values()) == ["broken.musicxml", "rhyme.txt"]


def test_stored_corpus_is_analysed_without_sources(engine, directory, tmp_path):
    stored_files = read_published_files(directory)
    options = config.Zipf(written=True, min_notes=0)
    zipf.run(engine, Corpus.open(str(directory)), str(tmp_path / "out"), options)
    sizes = [(r["unit"], r["tokens"], r["types"]) for r in read_csv_rows(tmp_path / "out/fits.csv")]
    assert ("notes", "8", "4") in sizes
    assert read_published_files(directory) == stored_files


@pytest.mark.parametrize("repeats_metadata", [False, True])
def test_ingest_upgrades_stored_corpus(engine, directory, tmp_path, repeats_metadata):
    with_metadata = config.IngestConfig(metadata=str(STORED / "regions.csv"))
    sources = [str(STORED / "sources")]
    ingest(engine, sources, str(directory), with_metadata if repeats_metadata else None)
    ingest(engine, sources, str(tmp_path / "fresh"), with_metadata)
    assert read_corpus_tables(directory) == read_corpus_tables(tmp_path / "fresh")


def test_ingest_refuses_to_replace_source_of_stored_corpus(engine, directory, tmp_path):
    other_source = write_files(tmp_path / "other", {"tunes.abc": make_abc_tune(1)})
    with pytest.raises(NotegramError, match="--prune"):
        ingest(engine, [str(other_source)], str(directory))


def test_migration_renames_format_1_metadata_column_named_status(tmp_path):
    directory = shutil.copytree(STORED / "format-1", tmp_path / "corpus")
    (path,) = (directory / "works").iterdir()
    pq.write_table(pq.read_table(path).rename_columns({"region": "Status"}), path)
    works = Corpus.open(str(directory)).read_table("works", 0, ["status", "user_Status"])
    assert works.to_pylist()[1] == {"status": "ok", "user_Status": "north"}
