"""Every analysis gives the same files in process and on Spark."""

import json

import numpy as np
import pytest
from pyspark.sql import functions as F

from corpus_factories import (
    make_abc_tune,
    make_chunk_sized_tunes,
    read_corpus_tables,
    read_csv_results,
    write_files,
)
from notegram.algorithms.seeds import compute_sample_keys
from notegram.cli import main

ANALYSES = [
    "entropy --by composer --distinct --max-order 3",
    "zipf --by composer --min-notes 200 --null-model",
    "surprisal --viewpoint interval+duration --folds 3",
]


@pytest.fixture(scope="module")
def sources(spark_engine, tmp_path_factory):
    """Tunes in several chunks and groups, with copies in other chunks."""
    assert spark_engine.spark  # so that the commands use this session
    files = make_chunk_sized_tunes(3)
    for number in range(60):
        tune = make_abc_tune(number % 50, 30 + number % 50, composer="ABC"[number % 50 % 3])
        files[f"{number % 3:02}-{number}.abc"] = tune
    return write_files(tmp_path_factory.mktemp("sources"), files)


@pytest.fixture(scope="module")
def corpus(sources, tmp_path_factory):
    directory = tmp_path_factory.mktemp("corpus")
    assert main(["ingest", str(sources), "--out", str(directory)]) == 0
    manifest = json.loads((directory / "manifest.json").read_text())
    assert len(manifest["chunks"]) > 2 and manifest["duplicates"] == 10
    return directory


def test_ingest_writes_same_tables_on_both_executors(sources, corpus, tmp_path):
    assert main(["ingest", str(sources), "--out", str(tmp_path), "--partitions", "2"]) == 0
    assert read_corpus_tables(tmp_path) == read_corpus_tables(corpus)


@pytest.mark.parametrize("command_line", ANALYSES)
def test_analysis_writes_identical_csv_on_both_executors(corpus, tmp_path, command_line):
    for name, options in {"in-process": [], "spark": ["--partitions", "3"]}.items():
        arguments = [*command_line.split(), str(corpus), "--out", str(tmp_path / name), *options]
        assert main(arguments) == 0
        assert json.loads((tmp_path / name / "run.json").read_text())["executor"]["name"] == name
    expected = read_csv_results(tmp_path / "in-process")
    assert expected
    assert read_csv_results(tmp_path / "spark") == expected


def test_find_prints_identical_csv_on_both_executors(corpus, capfd):
    outputs = []
    for options in ([], ["--partitions", "3"]):
        capfd.readouterr()
        assert main(["find", str(corpus), "C4 E4 G4", "--distinct", *options]) == 0
        outputs.append(capfd.readouterr().out)
    assert outputs[0].count("\n") > 50
    assert outputs[1] == outputs[0]


def test_sample_keys_equal_spark_xxhash64(spark_engine):
    fingerprints = np.random.default_rng(0).integers(-(2**63), 2**63, 100)
    rows = spark_engine.spark.createDataFrame([[int(value)] for value in fingerprints], "id long")
    expected = rows.select(F.xxhash64("id", F.lit(7).cast("long"))).collect()
    assert compute_sample_keys(fingerprints, 7).tolist() == [row[0] for row in expected]
