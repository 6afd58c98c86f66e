"""Ingest of one archive on a local S3 server with added latency, compared with a local disk."""

import subprocess
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import synthetic_archive
from bench.timing import BIN_DIRECTORY, Measurement, measure_interleaved
from tests.s3_server import BUCKET, start_s3_server

SCORE_COUNT = 2000
LATENCY_SECONDS = 0.02


def run_benchmarks() -> Iterator[Measurement]:
    with TemporaryDirectory() as directory, start_s3_server() as server:
        archive = synthetic_archive.write_archive(Path(directory, "mxl.tar.gz"), SCORE_COUNT)
        server.upload_files({archive.name: archive.read_bytes()})
        server.latency_seconds = LATENCY_SECONDS
        run_numbers = count()

        def run_ingest(root: str) -> None:
            arguments = [f"{root}/{archive.name}", "--out", f"{root}/{next(run_numbers)}"]
            command = [str(BIN_DIRECTORY / "notegram"), "ingest", *arguments]
            subprocess.run(command, env=server.environment, check=True, capture_output=True)

        server.requests.clear()
        runs = [lambda: run_ingest(f"s3://{BUCKET}"), lambda: run_ingest(directory)]
        seconds, disk_seconds = measure_interleaved(runs, repeat_count := 2)
        request_rate = len(server.requests) / repeat_count / SCORE_COUNT
    input_name = f"{SCORE_COUNT:,} synthetic scores, {request_rate:.2f} requests each, of 20 ms"
    yield Measurement(
        "Ingest on S3", input_name, seconds, "local disk", disk_seconds, 1 / 1.5, True
    )
