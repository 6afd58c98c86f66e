"""Ingest on all cores, compared with one process that only calls the same reader."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import synthetic_archive
from bench.timing import BIN_DIRECTORY, Measurement, measure_seconds, run_command
from notegram.commands.ingest import ingest
from notegram.ingest import tabulation
from notegram.readers import formats
from notegram.session import Engine

SCORE_COUNT = 20_000
_BATCH_SIZE = 100


def run_benchmarks() -> Iterator[Measurement]:
    with TemporaryDirectory() as directory:
        for name, data in synthetic_archive.generate_scores(SCORE_COUNT):
            (path := Path(directory, name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        source = f"{directory}/mxl"
        peer_seconds = measure_seconds(
            partial(_parse_files, sorted(Path(source).rglob("*.mxl"))), 1
        )
        create_measurement = partial(
            Measurement,
            "Ingest",
            peer="one process, parsing only",
            peer_seconds=peer_seconds,
            target=1.6,
        )

        seconds = measure_seconds(
            partial(
                run_command, BIN_DIRECTORY / "notegram", "ingest", source, "--out", f"{directory}/a"
            ),
            1,
        )
        yield create_measurement(
            f"{SCORE_COUNT:,} synthetic scores", seconds, includes_startup=True
        )
        with Engine(master="local[*]") as engine:
            ingest(engine, ["music21:bach"], f"{directory}/warm-up")
            seconds = measure_seconds(partial(ingest, engine, [source], f"{directory}/b"), 1)
        yield create_measurement("the same, in a running Spark", seconds)


def _parse_files(paths: list[Path]) -> None:
    """Parse and tabulate `paths` in batches, as ingest does, but store nothing."""
    for start in range(0, len(paths), _BATCH_SIZE):
        batch = paths[start : start + _BATCH_SIZE]
        pieces = [
            piece for path in batch for piece in formats.parse_file(path.read_bytes(), "musicxml")
        ]
        tabulation.tabulate_pieces(pieces, range(len(pieces)))
