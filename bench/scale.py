"""Runs the commands on synthetic archives shaped like PDMX, and prints a column for each size."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import synthetic_archive
from bench.process_profile import ProcessProfile, profile_command
from bench.timing import NOTEGRAM_COMMAND

JAVA_HEAP = "2g"  # the default on a machine with 8 GB
_ROOT = Path(__file__).parents[1]

type Column = dict[str, float]


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("score_counts", type=int, nargs="*", default=[25_000, 250_000])
    parser.add_argument("--baseline", metavar="COMMIT", help="also run this version of notegram")
    parser.add_argument(
        "--basic", action="store_true", help="omit the metadata, --by and `duplicates`"
    )
    parser.add_argument(
        "--archives", type=Path, metavar="DIR", help="keep the archives here, and reuse them"
    )
    return parser.parse_args()


def _ensure_archive(directory: Path, score_count: int) -> Path:
    path = directory / f"{score_count}.tar.gz"
    if not path.exists():
        synthetic_archive.write_archive(path.with_suffix(".partial"), score_count).rename(path)
    return path


def _export_library(commit: str, directory: Path) -> Path:
    archive = subprocess.check_output(["git", "-C", _ROOT, "archive", commit, "lib"])
    subprocess.run(["tar", "--extract", "--directory", directory], input=archive, check=True)
    return directory / "lib"


def _profile_steps(library: Path, steps: dict[str, list[object]]) -> dict[str, ProcessProfile]:
    """Run each of `steps`, the arguments of a command, with the package in `library`."""
    environment = os.environ | {"SPARK_DRIVER_MEMORY": JAVA_HEAP, "PYTHONPATH": str(library)}
    profiles = {}
    for name, arguments in steps.items():
        profiles[name] = profile_command([*NOTEGRAM_COMMAND, *arguments], environment)
        print(name, profiles[name], file=sys.stderr)
    return profiles


def _get_size_gigabytes(path: Path) -> float:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file()) / 1e9


def _measure_basic_steps(library: Path, archive: Path, directory: Path) -> Column:
    corpus, results = directory / "corpus", directory / "results"
    steps: dict[str, list[object]] = {
        "`ingest`": ["ingest", archive, "--out", corpus],
        "`ingest` with nothing changed": ["ingest", archive, "--out", corpus],
        "`entropy`": ["entropy", corpus, "--out", results],
        "`zipf`": ["zipf", corpus, "--out", results],
    }
    profiles = _profile_steps(library, steps)
    manifest = json.loads((corpus / "manifest.json").read_text())
    return {
        "Notes, millions": manifest["notes"] / 1e6,
        **{f"{name}, s": profile.seconds for name, profile in profiles.items()},
        "These four steps, s": sum(profile.seconds for profile in profiles.values()),
        "Their CPU time, s": sum(profile.cpu_seconds for profile in profiles.values()),
        "Peak of the driver's Python, GB": max(p.python_bytes for p in profiles.values()) / 1e9,
        "Peak of Java, GB": max(p.java_bytes for p in profiles.values()) / 1e9,
        "Peak of all processes, GB": max(p.total_bytes for p in profiles.values()) / 1e9,
        "Archive, GB": _get_size_gigabytes(archive),
        "Corpus, GB": _get_size_gigabytes(corpus),
        "Results, GB": _get_size_gigabytes(results),
    }


def _measure_further_steps(archive: Path, score_count: int, directory: Path) -> Column:
    """Continue on the corpus that `_measure_basic_steps` left in `directory`."""
    corpus = directory / "corpus"
    metadata = synthetic_archive.write_metadata(directory / "metadata.csv", score_count)
    grouping = [corpus, "--by", "genres", "--out", directory / "by-genre"]
    steps: dict[str, list[object]] = {
        "`ingest --metadata`": ["ingest", archive, "--metadata", metadata, "--out", corpus],
        "`entropy --by`": ["entropy", *grouping],
        "`zipf --by`": ["zipf", *grouping],
        "`duplicates`": ["duplicates", corpus],
    }
    profiles = _profile_steps(_ROOT / "lib", steps)
    return {f"{name}, s": profile.seconds for name, profile in profiles.items()} | {
        "Peak of all processes in these, GB": max(p.total_bytes for p in profiles.values()) / 1e9,
        "Metadata CSV, GB": _get_size_gigabytes(metadata),
    }


def _format_cell(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _print_table(columns: dict[str, Column]) -> None:
    print(f"| Scores | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name in max(columns.values(), key=len):
        print(f"| {name} | {' | '.join(_format_cell(c.get(name)) for c in columns.values())} |")


def _measure_sizes(options: argparse.Namespace, scratch: Path) -> dict[str, Column]:
    libraries = {"": _ROOT / "lib"}
    if options.baseline:
        libraries[f" at {options.baseline}"] = _export_library(options.baseline, scratch)
    for library in libraries.values():  # fills numba's cache
        with TemporaryDirectory() as directory:
            _measure_basic_steps(library, _ensure_archive(scratch, 500), Path(directory))
    columns = {}
    for score_count in options.score_counts:
        archive = _ensure_archive(options.archives or scratch, score_count)
        for suffix, library in libraries.items():
            with TemporaryDirectory() as directory:
                column = _measure_basic_steps(library, archive, Path(directory))
                if not (suffix or options.basic):
                    column |= _measure_further_steps(archive, score_count, Path(directory))
            columns[f"{score_count:,}{suffix}"] = column
    return columns


if __name__ == "__main__":
    with TemporaryDirectory() as scratch_directory:
        _print_table(_measure_sizes(_parse_arguments(), Path(scratch_directory)))
