"""The time and the peak memory of a command and all its descendants."""

import subprocess
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil

_SAMPLE_INTERVAL_SECONDS = 0.5


class ProcessProfile(NamedTuple):
    """All values but `seconds` are sampled, so they miss anything briefer than the interval."""

    seconds: float
    cpu_seconds: float
    python_bytes: int
    """The peak resident size of the command's own process."""
    java_bytes: int
    total_bytes: int
    """The peak sum of proportional sizes, which count a shared page only once."""


def profile_command(command: Sequence[object], environment: Mapping[str, str]) -> ProcessProfile:
    """Run `command` with `environment`, and discard its standard output."""
    start, peaks, cpu_seconds = time.perf_counter(), Counter[str](), dict[int, float]()
    root = psutil.Popen(list(map(str, command)), env=environment, stdout=subprocess.DEVNULL)
    while root.poll() is None:
        sizes = Counter[str]()
        with suppress(psutil.Error):
            sizes["python"] = root.memory_info().rss
            for process in [root, *root.children(recursive=True)]:
                with suppress(psutil.Error):
                    memory, times = process.memory_full_info(), process.cpu_times()
                    cpu_seconds[process.pid] = times.user + times.system
                    sizes["total"] += memory.pss
                    if process.name() == "java":
                        sizes["java"] = max(sizes["java"], memory.rss)
        peaks |= sizes
        with suppress(psutil.TimeoutExpired):
            root.wait(_SAMPLE_INTERVAL_SECONDS)
    if root.returncode:
        raise subprocess.CalledProcessError(root.returncode, root.args)
    seconds = time.perf_counter() - start
    return ProcessProfile(
        seconds, sum(cpu_seconds.values()), peaks["python"], peaks["java"], peaks["total"]
    )
