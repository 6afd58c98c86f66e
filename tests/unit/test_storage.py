import errno
import json
import os
import socket

import pyarrow as pa
import pytest

from corpus_factories import read_csv_rows, read_published_files, write_files
from notegram.corpus.manifest import Corpus
from notegram.errors import NotegramError
from notegram.storage import filesystem, lease, parquet, retry
from notegram.storage.transaction import lock_output_directory

UNUSED_PID = 2**22 + 1


def publish_files(directory, contents, producer="study", **options):
    with lock_output_directory(str(directory)) as output:
        for name, content in contents.items():
            filesystem.write_bytes(f"{output.get_staging_directory(producer)}/{name}", content)
        output.publish_files(producer, "", list(contents), **options)


@pytest.fixture
def short_lease_timeout(monkeypatch):
    monkeypatch.setattr(lease, "HEARTBEAT_INTERVAL_SECONDS", 0.02)
    monkeypatch.setattr(lease, "LEASE_TIMEOUT_SECONDS", 1)


def test_publish_replaces_only_files_of_its_producer(tmp_path):
    publish_files(tmp_path, {"a.csv": b"1", "figures/old.png": b"1"})
    publish_files(tmp_path, {"b.csv": b"1"}, producer="other")
    write_files(tmp_path, {"figures/user.png": b"0"})
    publish_files(tmp_path, {"a.csv": b"2"})
    assert read_published_files(tmp_path) == {
        "a.csv": b"2",
        "b.csv": b"1",
        "figures/user.png": b"0",
    }


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.csv", "was changed"), ("b.csv", "not written by notegram"), ("plot.png", "was changed")],
)
def test_publish_changes_nothing_when_user_wrote_a_file(tmp_path, name, message):
    publish_files(tmp_path, {"a.csv": b"1"})
    publish_files(tmp_path, {"plot.png": b"1", "report.html": b"1"}, producer="report")
    expected = read_published_files(write_files(tmp_path, {name: "user data"}))
    with pytest.raises(NotegramError, match=message):
        publish_files(tmp_path, {"a.csv": b"2", "b.csv": b"2"}, invalidates=["report"])
    assert read_published_files(tmp_path) == expected


def test_publish_changes_nothing_when_staged_file_is_missing(tmp_path):
    publish_files(tmp_path, {"a.parquet": b"1"})
    with (
        lock_output_directory(str(tmp_path)) as output,
        pytest.raises(NotegramError, match=r"b\.parquet is missing"),
    ):
        output.publish_files("study", "", ["b.parquet"])
    assert read_published_files(tmp_path) == {"a.parquet": b"1"}


@pytest.mark.parametrize("successful_move_count", range(3))
def test_lock_output_directory_completes_interrupted_publication(
    tmp_path, monkeypatch, successful_move_count
):
    publish_files(tmp_path, {"a": b"1", "stale": b"1", "last": b"1"})
    expected = {"a": b"2", "b": b"2", "last": b"2"}
    permits, move_file = iter(range(successful_move_count)), filesystem.move_file

    def move_or_fail(source_uri, target_uri):
        if next(permits, None) is None:
            raise OSError("injected failure")
        move_file(source_uri, target_uri)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="injected"):
        patch.setattr(filesystem, "move_file", move_or_fail)
        publish_files(tmp_path, expected)
    assert (tmp_path / "stale").exists()
    with lock_output_directory(str(tmp_path)):
        assert read_published_files(tmp_path) == expected


def test_lock_output_directory_raises_when_lease_is_active(tmp_path, short_lease_timeout):
    with (
        lock_output_directory(str(tmp_path)),
        pytest.raises(NotegramError, match=f"process {os.getpid()}"),
    ):
        publish_files(tmp_path, {"a": b"1"})
    publish_files(tmp_path, {"a": b"2"})
    assert read_published_files(tmp_path) == {"a": b"2"}


def test_lock_output_directory_raises_when_holder_is_another_container(
    tmp_path, short_lease_timeout, monkeypatch
):
    class ContainerLease(lease.Lease):
        """Has this host name, and a process id that does not exist in this namespace."""

        def _write_heartbeat(self):
            process = {"host": socket.gethostname(), "pid": UNUSED_PID, "pid_namespace": "other"}
            filesystem.write_json(self._uri, process | {"time": lease.time.time()})

    with (
        ContainerLease(f"{tmp_path}/_notegram/runs", "output"),
        pytest.raises(NotegramError, match="another run"),
    ):
        publish_files(tmp_path, {"a": b"1"})


@pytest.mark.parametrize("pid_namespace", [lease._get_pid_namespace(), "other"])
def test_lock_output_directory_acquires_lease_of_killed_run(
    tmp_path, short_lease_timeout, pid_namespace
):
    heartbeat = {"host": "host", "pid": UNUSED_PID, "pid_namespace": pid_namespace, "time": 0}
    write_files(tmp_path, {"_notegram/runs/0.json": json.dumps(heartbeat)})
    publish_files(tmp_path, {"a": b"1"})
    assert read_published_files(tmp_path) == {"a": b"1"}


def test_publish_raises_when_lease_has_expired(tmp_path, short_lease_timeout, monkeypatch):
    monkeypatch.setattr(lease.Lease, "_run_heartbeat_loop", lambda self: None)
    with lock_output_directory(str(tmp_path)) as stalled:
        publish_files(tmp_path, {"a": b"new"})
        filesystem.write_bytes(f"{stalled.get_staging_directory('study')}/a", b"late")
        with pytest.raises(NotegramError, match="expired"):
            stalled.publish_files("study", "", ["a"])
    assert read_published_files(tmp_path) == {"a": b"new"}


@pytest.mark.parametrize(
    ("error", "expected_call_count"),
    [
        (OSError("503"), 3),
        (OSError(errno.EIO, "I/O error"), 3),
        (OSError(errno.ENOSPC, "disk full"), 1),
        (FileNotFoundError("no such key"), 1),
    ],
)
def test_call_with_retries_repeats_only_transient_errors(monkeypatch, error, expected_call_count):
    monkeypatch.setattr(retry, "RETRY_DELAYS_SECONDS", (0, 0))
    calls = []

    def raise_error():
        calls.append(None)
        raise error

    with pytest.raises(type(error)):
        retry.call_with_retries(raise_error)
    assert len(calls) == expected_call_count


@pytest.mark.parametrize("function", [filesystem.get_file_info, filesystem.list_directory])
def test_filesystem_does_not_report_io_error_as_missing_file(tmp_path, monkeypatch, function):
    def raise_error(path):
        raise OSError(errno.EIO, "injected failure")

    write_files(tmp_path, {"a": ""})
    with monkeypatch.context() as patch, pytest.raises(OSError, match="injected"):
        patch.setattr(retry, "RETRY_DELAYS_SECONDS", ())
        patch.setattr(os, "stat", raise_error)
        function(str(tmp_path))


def test_write_tables_round_trips_through_iterate_batches(tmp_path):
    schema, uri = pa.schema({"id": pa.int32()}), str(tmp_path / "t.parquet")
    tables = (pa.table({"extra": [0] * n, "id": [n] * n}) for n in range(4))
    parquet.write_tables(uri, schema, tables)
    expected = pa.table({"id": [1, 2, 2, 3, 3, 3]}, schema)
    assert pa.Table.from_batches(parquet.iterate_batches(uri)) == expected


def test_write_csv_escapes_formulas(tmp_path):
    titles = ["=1+1", "+x", "-x", "@x", "\t=x", 'a,"b"\nc', "Air"]
    table = pa.table({"title": titles, "z": [-1.5] * len(titles)})
    table = pa.concat_tables([table.schema.empty_table(), table])
    parquet.write_csv(str(tmp_path / "t.csv"), ["title", "z"], [table[:0], table])
    rows = read_csv_rows(tmp_path / "t.csv")
    assert [row["title"] for row in rows] == [f"'{title}" for title in titles[:5]] + titles[5:]
    assert {row["z"] for row in rows} == {"-1.5"}


@pytest.mark.parametrize(
    ("manifest", "message"),
    [(None, "not a complete corpus"), ("[]", "not a valid"), ('{"format_version": 99}', "upgrade")],
)
def test_corpus_open_raises_when_manifest_is_unusable(tmp_path, manifest, message):
    write_files(tmp_path, {"manifest.json": manifest} if manifest else {})
    with pytest.raises(NotegramError, match=message):
        Corpus.open(str(tmp_path))
