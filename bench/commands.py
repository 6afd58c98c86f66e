"""Whole commands beside their peers. Start-up is included, and numba's disk cache is warm."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from heapq import nsmallest
from itertools import product
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from bench import synthetic
from bench.executors import write_tune_files
from bench.timing import (
    BIN_DIRECTORY,
    NOTEGRAM_COMMAND,
    Measurement,
    get_data_directory,
    measure_interleaved,
    measure_seconds,
    run_command,
    run_with_new_output,
    select_held_out,
)
from bench.zipf_kernels import run_peer_study
from notegram import read

_ROOT = Path(__file__).parents[1]
_PEER_SAMPLE_SIZE = 2
_EMPTY_SPARK_JOB = """
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[*]").config("spark.ui.enabled", False).getOrCreate()
spark.range(1, numPartitions=1).mapInArrow(lambda batches: batches, "id long").collect()
spark.stop()
"""
_PYTHON_SCRIPT = """
import sys, notegram
name, source, _, output_directory = sys.argv[1:]
getattr(notegram, f"compute_{name}")(source).save(output_directory)
"""


def run_benchmarks() -> Iterator[Measurement]:
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    for measure in (_measure_startup, _measure_interfaces, _measure_groups, _measure_beethoven):
        with TemporaryDirectory() as scratch:
            yield from (replace(row, includes_startup=True) for row in measure(Path(scratch)))


def _measure_startup(scratch: Path) -> Iterator[Measurement]:
    songs = select_held_out((get_data_directory() / "lieder").rglob("*.mxl"))
    median_song = sorted(songs, key=os.path.getsize)[len(songs) // 2]
    import_pyarrow = partial(run_command, sys.executable, "-c", "import pyarrow")
    for label, arguments, max_ratio in [
        ("", ["--help"], 1.5),
        ("the median song", ["notes", median_song], 8),
    ]:
        command = partial(run_command, *NOTEGRAM_COMMAND, *arguments)
        seconds, peer_seconds = measure_interleaved([command, import_pyarrow], 9)
        task = f"`notegram {arguments[0]}`"
        yield Measurement(task, label, seconds, "importing pyarrow", peer_seconds, 1 / max_ratio)


def _measure_interfaces(scratch: Path) -> Iterator[Measurement]:
    source = write_tune_files(scratch / "tunes", 10)
    submit = [BIN_DIRECTORY / "spark-submit", "--properties-file", _ROOT / "conf/local.properties"]
    peer_seconds = measure_seconds(partial(run_command, sys.executable, "-c", _EMPTY_SPARK_JOB), 2)
    for name in ("entropy", "zipf"):
        for interface, command in {
            "the command": [*NOTEGRAM_COMMAND, name],
            "Python": [sys.executable, "-c", _PYTHON_SCRIPT, name],
            "spark-submit": [*submit, _ROOT / f"jobs/{name}.py"],
        }.items():
            seconds = _measure_command(scratch, *command, source)
            task, label = f"`{name}` with its report", f"ten tunes, from {interface}"
            yield Measurement(task, label, seconds, "an empty Spark job", peer_seconds, 1 / 1.5)


def _measure_groups(scratch: Path) -> Iterator[Measurement]:
    """Compare on Spark, which the SQL expression in `--by` needs."""
    run_command(*NOTEGRAM_COMMAND, "ingest", "music21:essenFolksong", "--out", scratch / "essen")
    synthetic.write_melodies(scratch / "synthetic", 10**7)
    corpora = {"the Essen tunes": "essen", "10 million synthetic notes": "synthetic"}
    for name, (label, directory_name) in product(("entropy", "zipf"), corpora.items()):
        command = [*NOTEGRAM_COMMAND, name, scratch / directory_name, "--master", "local[*]"]
        grouped_seconds = _measure_command(scratch, *command, "--by", "pmod(work_id, 100)")
        plain_seconds = _measure_command(scratch, *command)
        task = f"`{name} --by`, 100 groups, on Spark"
        yield Measurement(task, label, grouped_seconds, "no groups", plain_seconds, 1 / 2)


def _measure_beethoven(scratch: Path) -> Iterator[Measurement]:
    """Time the peers on scores of about the mean size, and scale their time by the note count.

    That favours them, because Algorithm 1 takes more than linear time.
    """
    directory = get_data_directory() / "beethoven"
    note_counts = {path: len(read(path, written=True)) for path in directory.rglob("*.mxl")}
    mean_count = fmean(note_counts.values())
    sample = nsmallest(_PEER_SAMPLE_SIZE, note_counts, lambda p: abs(note_counts[p] - mean_count))
    with ProcessPoolExecutor(2) as pool:
        sample_seconds = sum(pool.map(_measure_peer_study, sample)) / 2
    peer_seconds = sample_seconds * sum(note_counts.values()) / sum(map(note_counts.get, sample))
    seconds = _measure_command(scratch, *NOTEGRAM_COMMAND, "zipf", directory, "--written")
    peer = f"music21, Algorithm 1, curve_fit and tailestim, scaled from {len(sample)} scores"
    label = f"{len(note_counts)} Beethoven scores"
    yield Measurement("The whole Zipf study", label, seconds, peer, peer_seconds, 50)


def _measure_command(scratch: Path, *command: object) -> float:
    return measure_seconds(partial(run_with_new_output, scratch / "out", *command), 1)


def _measure_peer_study(path: Path) -> float:
    return measure_seconds(partial(run_peer_study, path), 1)
