"""Shared by all benchmarks: timers, the real scores, and the measurement that each reports."""

import math
import os
import shutil
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from notegram.music.score import Piece
from notegram.readers import formats

BIN_DIRECTORY = Path(sys.executable).parent
NOTEGRAM_COMMAND = [sys.executable, "-m", "notegram"]


@dataclass(frozen=True)
class Measurement:
    """The times of notegram and of a peer on the same task, in one run."""

    task: str
    input: str
    seconds: float
    peer: str
    peer_seconds: float
    target: float | None = None
    """The minimum of `peer_seconds / seconds`; below 1 if notegram may take longer."""
    includes_startup: bool = False


def measure_seconds(function: Callable[[], object], repeat_count: int = 3) -> float:
    """Return the shortest wall time of `repeat_count` calls of `function`."""
    return measure_interleaved([function], repeat_count)[0]


def measure_interleaved(
    functions: Sequence[Callable[[], object]], repeat_count: int
) -> list[float]:
    """Return each function's shortest wall time. Calls alternate, so load affects all alike."""
    min_seconds = [math.inf] * len(functions)
    for _ in range(repeat_count):
        for index, function in enumerate(functions):
            start = time.perf_counter()
            function()
            min_seconds[index] = min(min_seconds[index], time.perf_counter() - start)
    return min_seconds


def run_command(*arguments: object) -> str:
    """Run a program with this environment's executables on PATH, and return its output."""
    environment = os.environ | {"PATH": f"{BIN_DIRECTORY}{os.pathsep}{os.environ['PATH']}"}
    command = list(map(str, arguments))
    return subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True, env=environment)


def run_with_new_output(output_directory: Path, *arguments: object) -> None:
    """Remove `output_directory`, then run a command with `--out output_directory`."""
    shutil.rmtree(output_directory, ignore_errors=True)
    run_command(*arguments, "--out", output_directory)


def get_data_directory() -> Path:
    if "NOTEGRAM_DATA" not in os.environ:
        raise SystemExit("Set NOTEGRAM_DATA to the real scores' directory; see docs/development.md")
    return Path(os.environ["NOTEGRAM_DATA"])


def get_music21_directory() -> Path:
    spec = find_spec("music21")
    assert spec and spec.origin
    return Path(spec.origin).parent / "corpus"


def load_european_tunes() -> list[Piece]:
    """Return the Essen tunes that come with music21, except the Chinese ones and the test files."""
    paths = sorted(get_music21_directory().glob("essenFolksong/*.abc"))
    contents = (path.read_bytes() for path in paths if not path.name.startswith(("han", "test")))
    tunes = (tune for content in contents for tune in formats.parse_file(content, "abc"))
    return [tune for tune in tunes if not tune.error]


def select_held_out(paths: Iterable[Path]) -> list[Path]:
    """Return the half of `paths` that is for reporting. The other half is for tuning."""
    return sorted(path for path in paths if zlib.crc32(path.stem.encode()) % 2)
