"""Both executors at each command's size threshold, where choosing the wrong one costs most."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from shutil import rmtree
from tempfile import TemporaryDirectory

from bench import synthetic, synthetic_archive
from bench.timing import NOTEGRAM_COMMAND, Measurement, measure_seconds, run_command
from notegram.commands import entropy, find, surprisal, zipf

_MAX_SLOWDOWN = 1.3
_INGEST_SCORE_COUNT = 11_000  # their estimated cost is about the threshold
_IN_PROCESS_SCRIPT = """
import resource
from notegram.cli import main
from notegram.execution.in_process import InProcessExecutor
from notegram.session import Engine
Engine.choose_executor = lambda *arguments: InProcessExecutor("benchmark")
assert main() == 0
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def run_benchmarks() -> Iterator[Measurement]:
    thresholds = {
        module.ANALYSIS.name: module.ANALYSIS.crossover_note_count
        for module in (entropy, zipf, surprisal)
    }
    for name, note_count in (thresholds | {"find": find.CROSSOVER_NOTE_COUNT}).items():
        yield measure_analysis(name, note_count)
    with TemporaryDirectory() as scratch:
        archive = synthetic_archive.write_archive(
            Path(scratch, "scores.tar.gz"), _INGEST_SCORE_COUNT
        )
        label = f"{_INGEST_SCORE_COUNT:,} synthetic scores"
        yield _compare_executors(["ingest", archive], Path(scratch, "out"), label)


def measure_analysis(name: str, note_count: int) -> Measurement:
    """Time the command `name` on both executors, on a synthetic corpus of `note_count` notes."""
    with TemporaryDirectory() as scratch:
        corpus, output_directory = Path(scratch, "corpus"), Path(scratch, "out")
        synthetic.write_melodies(corpus, note_count)
        label = f"{note_count / 1e6:g} million synthetic notes"
        if name == "find":
            return _compare_executors([name, corpus, "C4 D4 E4 F4 G4 C4"], None, label)
        return _compare_executors([name, corpus], output_directory, label)


def _compare_executors(
    arguments: list[object], output_directory: Path | None, label: str
) -> Measurement:
    """Return the slower executor's time beside the faster one's."""
    outputs = []

    def run_once(*command: object) -> None:
        options = ["--out", output_directory] if output_directory else []
        outputs.append(run_command(*command, *arguments, *options))
        if output_directory:
            rmtree(output_directory)

    in_process = measure_seconds(partial(run_once, sys.executable, "-c", _IN_PROCESS_SCRIPT), 1)
    arguments = [*arguments, "--master", "local[*]"]
    on_spark = measure_seconds(partial(run_once, *NOTEGRAM_COMMAND), 1)
    peak_gigabytes = int(outputs[0].split()[-1]) / 2**20
    timings = [(in_process, f"in process ({peak_gigabytes:.1f} GB)"), (on_spark, "on Spark")]
    (faster_seconds, faster), (slower_seconds, slower) = sorted(timings)
    task = f"`{arguments[0]}` {slower}"
    return Measurement(task, label, slower_seconds, faster, faster_seconds, 1 / _MAX_SLOWDOWN, True)
