"""Prints a table of measurements: `python -m bench [PART...]`. See docs/performance.md."""

import subprocess
import sys
from importlib import import_module

from bench.timing import Measurement

PARTS = [
    "xml_readers",
    "text_readers",
    "zipf_kernels",
    "surprisal",
    "ingest",
    "melody",
    "object_storage",
    "duplicates",
    "counting",
    "executors",
    "crossover",
    "commands",
    "growth",
]
"""The modules of this package that have a `run_benchmarks` function."""


def print_measurements(part: str) -> None:
    for measurement in import_module(f"bench.{part}").run_benchmarks():
        print(_format_row(measurement), flush=True)


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.2g}" if value < 1 else f"{value:.1f}"


def _format_duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{_format_number(seconds)} s"
    return f"{_format_number(seconds * 1000)} ms"


def _format_row(measurement: Measurement) -> str:
    speedup, target = measurement.peer_seconds / measurement.seconds, measurement.target
    if target and target < 1:
        ratio_text, target_text = f"{1 / speedup:.2f}× the time", f"≤ {1 / target:g}"
    else:
        ratio_text = f"{_format_number(speedup)}× as fast"
        target_text = f"≥ {round(target, 2):g}" if target else ""
    cells = [
        measurement.task + " †" * measurement.includes_startup,
        measurement.input,
        _format_duration(measurement.seconds),
        measurement.peer,
        _format_duration(measurement.peer_seconds),
        ratio_text,
        target_text + (" **missed**" if target and speedup < target else ""),
    ]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    if unknown_parts := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"no benchmark {unknown_parts.pop()}; choose from {', '.join(PARTS)}")
    print("| Task | Input | notegram | Compared with | Its time | Ratio | Target |")
    print("|---|---|--:|---|--:|--:|---|", flush=True)
    for part in sys.argv[1:] or PARTS:
        # One process per part, so that none inherits another's JVM or heap.
        script = f"from bench.__main__ import print_measurements; print_measurements({part!r})"
        subprocess.run([sys.executable, "-W", "ignore", "-c", script], check=True)
    print("\n† Start-up included.")
