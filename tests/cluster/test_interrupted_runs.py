"""An interrupted run, when repeated, gives the results of an uninterrupted one."""

import os
import shutil
import subprocess
import sys

import pytest

import corpus_factories
from notegram.cli import main
from notegram.commands.ingest import ingest
from notegram.corpus.manifest import Corpus
from servers import kill_process_tree, start_process, wait_until

STAGING = "_notegram/staging"


def get_zipf_arguments(study, output_directory):
    return [
        "zipf",
        str(study.source),
        "--out",
        str(output_directory),
        "--partitions",
        "4",
        "--overwrite",
    ]


def get_file_versions(paths):
    return {(path.name, path.stat().st_mtime_ns) for path in paths}


def test_rerun_reuses_finished_work_after_driver_is_killed(study, tmp_path):
    output_directory, finished_files = tmp_path / "results", set()
    command = [sys.executable, "-m", "notegram", *get_zipf_arguments(study, output_directory)]
    for pattern in [
        f"corpus/{STAGING}/corpus/done/*.json",  # while reading
        "corpus/*/*.parquet",  # while publishing the corpus
        f"{STAGING}/zipf/*/measures/*.parquet",  # while fitting
    ]:
        with start_process(*command, log=tmp_path / "log") as driver:
            wait_until(lambda pattern=pattern: any(output_directory.glob(pattern)), driver)
            kill_process_tree(driver)
        markers = output_directory.glob(f"corpus/{STAGING}/corpus/done/*.json")
        event_files = [
            path
            for marker in markers
            for path in output_directory.glob(f"**/events/{marker.stem}.parquet")
        ]
        finished_files |= get_file_versions(
            [*event_files, *output_directory.glob("**/measures/*.parquet")]
        )
    assert study.run_analyses(output_directory) == study.expected
    assert finished_files
    assert finished_files <= get_file_versions(output_directory.glob("**/*.parquet")), (
        "finished work was repeated"
    )


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs permission to mount a small tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_full_disk_preserves_previous_corpus(study, small_disk, tmp_path, capsys):
    output_directory = small_disk / "results"
    old_files = {"a.abc": corpus_factories.make_abc_tune(1)}
    old_source = corpus_factories.write_files(tmp_path / "old", old_files)
    previous_corpus = ingest(study.engine, [str(old_source)], str(output_directory / "corpus"))
    expected_tables = corpus_factories.read_corpus_tables(output_directory / "corpus")
    padding_file = small_disk / "padding"
    padding_file.write_bytes(os.urandom(shutil.disk_usage(small_disk).free - 300_000))

    assert main(get_zipf_arguments(study, output_directory)) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "No space left on device" in line
    assert Corpus.open(str(output_directory / "corpus")) == previous_corpus
    assert corpus_factories.read_corpus_tables(output_directory / "corpus") == expected_tables

    padding_file.unlink()
    assert main(get_zipf_arguments(study, output_directory)) == 0
    assert study.run_analyses(output_directory) == study.expected
