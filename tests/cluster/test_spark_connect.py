"""A borrowed Spark Connect session, on a local server that has no Python of its own."""

import subprocess
import sys
from pathlib import Path

from corpus_factories import make_abc_tune, write_files
from servers import find_free_port, is_listening, start_process, wait_until
from spark_deployment import build_archive, create_node_environment

SERVER_CLASS = "org.apache.spark.sql.connect.service.SparkConnectServer"
# Runs in its own process, because PySpark cannot mix classic and Connect sessions.
CLIENT_SCRIPT = """
import sys

import pytest
from pyspark.sql import SparkSession

import notegram
from notegram import config
from notegram.commands import entropy
from notegram.errors import NotegramError
from notegram.session import Engine

expected = notegram.compute_entropy("tunes/a", max_order=2)
expected_matches = notegram.find_pattern("tunes/a", "+4 +3")

spark = SparkSession.builder.remote(sys.argv[1]).getOrCreate()
spark.addArtifact(f"{sys.argv[2]}#libs", archive=True)
spark.conf.set("spark.sql.execution.pyspark.python", "libs/bin/python3")
settings = spark.conf.getAll

corpus = notegram.ingest_corpus("tunes", "corpus", partitions=2)
result = notegram.compute_entropy(corpus, where="composer = 'a'", max_order=2)
assert result.record["executor"]["name"] == "spark"
for column in ("tokens", "ce", "baseline_ce"):
    assert result.tables["entropy"][column] == expected.tables["entropy"][column]
matches = notegram.find_pattern(corpus, "+4 +3", where="composer = 'a'")
assert len(matches.tables["matches"]) == len(expected_matches.tables["matches"]) >= 3
with pytest.raises(NotegramError, match="did you mean year"):
    notegram.compute_entropy(corpus, where="yaer < 1900")
with pytest.raises(NotegramError, match="^[^\\n]*Tune[^\\n]*$"):
    notegram.compute_entropy(corpus, where="cast(title as int) = 3")

with Engine() as engine:
    assert engine.spark is spark
    assert engine.get_task_progress() == (0, 0)
    record = entropy.run(engine, corpus, "out", config.Entropy(by="upper(composer)", max_order=1))
    assert record["executor"]["name"] == "spark"
assert spark.conf.getAll == settings
assert spark.range(3).count() == 3
"""


def test_analyses_use_connect_session_and_leave_it_unchanged(tmp_path):
    tunes = {
        f"tunes/{composer}/{seed}.abc": make_abc_tune(seed, composer=composer)
        for seed, composer in enumerate("aaabbb")
    }
    write_files(tmp_path, tunes)
    environment, port = create_node_environment(tmp_path), find_free_port()
    command = [
        Path(environment["SPARK_HOME"]) / "bin/spark-submit",
        *("--class", SERVER_CLASS, "--master", "local[1]", "--conf=spark.ui.enabled=false"),
        "--conf=spark.connect.grpc.binding.address=127.0.0.1",
        f"--conf=spark.connect.grpc.binding.port={port}",
        "spark-internal",
    ]
    with start_process(*command, log=tmp_path / "log", env=environment, cwd=tmp_path) as server:
        archive = build_archive()
        wait_until(lambda: is_listening(port), server)
        client_command = [sys.executable, "-c", CLIENT_SCRIPT, f"sc://127.0.0.1:{port}", archive]
        subprocess.run(client_command, cwd=tmp_path, check=True, timeout=600)
