"""A storage error at any file operation either fails the run or leaves its result unchanged."""

import errno
import itertools
import random
import shutil
from contextlib import suppress

import pytest

from corpus_factories import (
    make_abc_tune,
    make_tar_archive,
    read_published_files,
    write_files,
)
from notegram import config
from notegram.commands import entropy
from notegram.commands.ingest import ingest
from notegram.errors import NotegramError
from notegram.storage import lease, retry


class FaultInjector:
    """Replaces `call_with_retries`, which every file operation uses, and fails one operation."""

    def __init__(self, failing_index):
        self._failing_index, self._indices = failing_index, itertools.count()
        self._rng = random.Random(failing_index)
        self.has_failed = False

    def __call__(self, operation, *arguments):
        if next(self._indices) != self._failing_index:
            return operation(*arguments)
        self.has_failed = True
        if self._rng.random() < 0.5:  # the operation took effect, but its response was lost
            with suppress(OSError):
                operation(*arguments)
        raise self._rng.choice([OSError("503"), OSError(errno.EIO, "I/O error")])


def check_each_fault(run, directory, monkeypatch):
    """Run from the current state of `directory`, with a fault at each operation in turn."""
    snapshot = shutil.copytree(directory, directory.with_name("snapshot"))
    monkeypatch.setattr(lease, "LEASE_TIMEOUT_SECONDS", 0)
    run()
    expected, failure_count = read_published_files(directory), 0
    for failing_index in itertools.count():
        shutil.rmtree(directory)
        shutil.copytree(snapshot, directory)
        injector = FaultInjector(failing_index)
        with monkeypatch.context() as patch:
            patch.setattr(retry, "call_with_retries", injector)
            try:
                run()
            except OSError, NotegramError:
                failure_count += 1
            else:
                assert read_published_files(directory) == expected, failing_index
        run()
        assert read_published_files(directory) == expected, failing_index
        if not injector.has_failed:
            break
    assert failure_count > 30


@pytest.fixture
def source(tmp_path):
    files = {
        "a.abc": make_abc_tune(1),
        "b.tar.gz": make_tar_archive({"b.abc": make_abc_tune(2)}),
    }
    return write_files(tmp_path / "source", files)


def test_ingest_survives_fault_at_each_operation(engine, source, tmp_path, monkeypatch):
    directory, csv_path = tmp_path / "corpus", tmp_path / "m.csv"
    ingest(engine, [str(source / "a.abc")], str(directory))
    write_files(tmp_path, {"m.csv": "path,genre\nb.abc,reel\n", "source/d.abc": make_abc_tune(4)})
    options = config.IngestConfig(metadata=str(csv_path))
    check_each_fault(
        lambda: ingest(engine, [str(source)], str(directory), options), directory, monkeypatch
    )


def test_analysis_survives_fault_at_each_operation(engine, source, tmp_path, monkeypatch):
    corpus = ingest(engine, [str(source / "a.abc")], str(tmp_path / "corpus"))
    directory = tmp_path / "results"
    entropy.run(engine, corpus, str(directory), config.Entropy(max_order=2))
    options = config.Entropy(max_order=1)
    check_each_fault(
        lambda: entropy.run(engine, corpus, str(directory), options), directory, monkeypatch
    )
