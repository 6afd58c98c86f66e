"""Ingest and format migration within Spark tasks."""

from dataclasses import replace
from pathlib import Path

import pytest

from corpus_factories import (
    make_chunk_sized_tunes,
    make_tar_archive,
    read_csv_rows,
    read_published_files,
    write_files,
)
from notegram import config
from notegram.commands import entropy
from notegram.commands.duplicates import list_duplicates
from notegram.commands.ingest import ingest
from notegram.corpus.manifest import Corpus

STORED_CORPORA = sorted((Path(__file__).parents[1] / "stored").glob("format-*"))


def test_ingest_on_spark_equals_in_process_ingest(engine, spark_engine, tmp_path):
    tunes = make_chunk_sized_tunes(2)
    source = write_files(tmp_path / "in", tunes | {"all.tgz": make_tar_archive(tunes)})
    write_files(tmp_path, {"m.csv": "path,genre\nall.tgz/00.abc,reel\nmissing.abc,jig\n"})
    options = config.IngestConfig(metadata=str(tmp_path / "m.csv"))
    corpus = ingest(engine, [str(source)], str(tmp_path / "expected"), options)
    ingest(spark_engine, [str(source)], str(tmp_path / "actual"), options)
    assert read_published_files(tmp_path / "actual") == read_published_files(tmp_path / "expected")
    duplicates = list_duplicates(spark_engine, replace(corpus, near_duplicate_count=None))
    assert len(duplicates) == 4
    assert duplicates == list_duplicates(engine, corpus)


@pytest.mark.parametrize("directory", STORED_CORPORA, ids=lambda path: path.name)
def test_entropy_selects_works_of_stored_corpus(spark_engine, directory, tmp_path):
    options = config.Entropy(where="region = 'north' and status = 'ok'")
    entropy.run(spark_engine, Corpus.open(str(directory)), str(tmp_path), options)
    transitions = read_csv_rows(tmp_path / "transitions.csv")
    # C E G c G E C and, transposed to C, c G E C: they open differently and share three steps.
    assert sorted(int(row["count"]) for row in transitions) == [1] * 5 + [2] * 3
