"""Sources, corpus and results on a local S3 server."""

import itertools
import json
import random
import subprocess
import sys

import pytest

from corpus_factories import make_abc_tune, make_tar_archive, write_files


def run_notegram(s3_server, *arguments):
    command = [sys.executable, "-m", "notegram", *map(str, arguments)]
    return subprocess.run(command, env=s3_server.environment, capture_output=True, text=True)


def read_file_counts(manifest_text):
    return {status: n for status, n in json.loads(manifest_text)["files"].items() if n}


def test_study_on_s3_equals_local_results(study, s3_server, tmp_path):
    s3_server.upload_files({path.name: path.read_bytes() for path in (study.file, study.source)})
    result = run_notegram(s3_server, "run", "s3://music/study.toml", "--out", "s3://music/out")
    assert result.returncode == 0, result.stderr
    files = s3_server.download_files()
    assert "out/report.html" in files
    assert not any("/staging/" in key for key in files)
    assert study.read_results(write_files(tmp_path, files) / "out/tunes") == study.expected


def test_ingest_retries_503_in_middle_of_archive(s3_server, tmp_path):
    rng = random.Random(0)
    files = {
        f"{n:03}.abc": f"{make_abc_tune(n)}% {rng.randbytes(20_000).hex()}" for n in range(400)
    }
    s3_server.upload_files({"all.tar.gz": make_tar_archive(files)})
    rejection_indices = itertools.count()

    def is_later_range(request):
        return not request.get("HTTP_RANGE", "bytes=0-").startswith("bytes=0-")

    s3_server.should_reject = lambda request: (
        is_later_range(request) and next(rejection_indices) < 4
    )
    assert (
        run_notegram(s3_server, "ingest", "s3://music/all.tar.gz", "--out", tmp_path).returncode
        == 0
    )
    assert next(rejection_indices) > 4
    assert read_file_counts((tmp_path / "manifest.json").read_text()) == {"ok": 400}


@pytest.mark.parametrize("key", ["in/b.abc", "in/b.tar.gz"])
def test_ingest_fails_while_503_persists_and_then_recovers(s3_server, tmp_path, key):
    tune = make_abc_tune(2)
    content = tune if key.endswith("abc") else make_tar_archive({"b.abc": tune})
    s3_server.upload_files({"in/a.abc": make_abc_tune(1), key: content})
    s3_server.should_reject = lambda request: (
        "HTTP_RANGE" in request and key in request["PATH_INFO"]
    )
    arguments = "ingest", "s3://music/in", "--out", tmp_path
    result = run_notegram(s3_server, *arguments)
    assert result.returncode == 1
    (error_line,) = result.stderr.splitlines()
    assert f"cannot read s3://music/{key}" in error_line
    assert not (tmp_path / "manifest.json").exists()

    s3_server.should_reject = lambda request: False
    assert run_notegram(s3_server, *arguments).returncode == 0
    assert json.loads((tmp_path / "manifest.json").read_text())["works"] == 2


def test_ingest_of_archive_makes_few_requests_per_score(s3_server):
    files = {f"{n:04}.abc": make_abc_tune(n, length=400) for n in range(2000)}
    s3_server.upload_files({"all.tar.gz": make_tar_archive(files)})
    s3_server.requests.clear()
    run_notegram(s3_server, "ingest", "s3://music/all.tar.gz", "--out", "s3://music/corpus")
    assert len(s3_server.requests) < 0.2 * len(files)
    assert read_file_counts(s3_server.download_files()["corpus/manifest.json"]) == {"ok": 2000}
