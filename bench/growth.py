"""Whether any command's time grows faster than its input, in a Spark session that is running."""

import os
from collections.abc import Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import synthetic
from bench.timing import Measurement, measure_seconds
from notegram.cli import main
from notegram.session import Engine

_WARMUP_NOTE_COUNT, _SMALL_NOTE_COUNT, _LARGE_NOTE_COUNT = 100_000, 1_000_000, 10_000_000
_COMMAND_LINES = {
    "entropy": "entropy corpus --out plain --master local",
    "entropy --by": "entropy corpus --out grouped --by composer --master local",
    "zipf": "zipf corpus --out plain --master local",
    "zipf --by": "zipf corpus --out grouped --by composer --master local",
    "surprisal": "surprisal corpus --out surprisal --master local",
    "find": "find corpus C4 D4 E4 F4 G4 --master local",
    "status": "status corpus",
    "report": "report plain",
}


def run_benchmarks() -> Iterator[Measurement]:
    with Engine() as engine:
        assert engine.spark  # the commands use this session, whatever their --master
        note_counts = _WARMUP_NOTE_COUNT, _SMALL_NOTE_COUNT, _LARGE_NOTE_COUNT
        _, small, large = map(_measure_commands, note_counts)
    label = f"{_LARGE_NOTE_COUNT // 10**6} million synthetic notes"
    for name in _COMMAND_LINES:
        yield Measurement(f"`{name}`", label, large[name], "a tenth of them", small[name], 1 / 10)


def _measure_commands(note_count: int) -> dict[str, float]:
    with TemporaryDirectory() as scratch, chdir(scratch):
        synthetic.write_melodies(Path(scratch) / "corpus", note_count)
        return {name: _measure_command(line) for name, line in _COMMAND_LINES.items()}


def _measure_command(command_line: str) -> float:
    run_once = partial(_run_silently, command_line)
    seconds = measure_seconds(run_once, 1)
    return seconds if seconds > 1 else measure_seconds(run_once, 5)


def _run_silently(command_line: str) -> None:
    with open(os.devnull, "w") as devnull, redirect_stdout(devnull), redirect_stderr(devnull):
        assert main(command_line.split()) == 0, command_line
