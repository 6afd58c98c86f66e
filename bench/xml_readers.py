"""MusicXML and MuseScore, from file to note table, beside lytk, music21 and ms3.

Imports and compilation are not timed. Each of our runs starts with empty caches and reads each
file once. music21 lists the noteheads at concert pitch, but is not asked to merge ties.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import lytk
import music21

from bench.timing import (
    Measurement,
    get_data_directory,
    get_music21_directory,
    measure_interleaved,
    measure_seconds,
    run_command,
    select_held_out,
)
from notegram import notes
from notegram.algorithms import deferred_jit

MUSICXML = "MusicXML to note table"
MUSESCORE = "MuseScore to note table"

READER_MODULES = tuple(f"notegram.readers.{name}" for name in ("musicxml", "musescore", "xml_"))
OLD_VERSION = b'<museScore version="2'  # which ms3 cannot read
MS3_ENVIRONMENT = Path(sys.prefix) / "ms3"
MS3_TIMER = """
import logging, sys, time, warnings, ms3

logging.disable()
warnings.simplefilter("ignore")

def read_files(paths):
    start = time.perf_counter()
    for path in paths:
        ms3.Score(path, read_only=True).mscx.notes()
    return time.perf_counter() - start

read_files(sys.argv[1:2])
print(read_files(sys.argv[1:]))
"""


def run_benchmarks() -> Iterator[Measurement]:
    # Load the compiled kernels, as a process does after its first few files.
    deferred_jit.DeferredKernel.input_byte_count += deferred_jit.MAX_INTERPRETED_BYTES
    for pattern in ("lieder/*/*.mxl", "musescore/*.mscz"):
        notes.read(min(get_data_directory().glob(pattern)))
    yield from _measure_musicxml()
    yield from _measure_musescore()


def _measure_musicxml() -> Iterator[Measurement]:
    data, corpus = get_data_directory(), get_music21_directory()
    samples = {  # with the number of files that music21 reads, as it is slow
        "Bach chorales": (corpus.glob("bach/*.mxl"), 40),
        "songs": (data.glob("lieder/*/*.mxl"), 20),
        "quartet movements of music21's corpus": (corpus.glob("beethoven/*/*.mxl"), 2),
        "symphony movements": (data.glob("beethoven/symphonies/*.mxl"), 2),
    }
    _read_with_music21(next(corpus.glob("bach/*.mxl")))
    for name, (all_paths, music21_file_count) in samples.items():
        paths = select_held_out(all_paths)
        seconds, peer_seconds = measure_interleaved(
            [partial(_read_with_notegram, paths), partial(_read_each, _read_with_lytk, paths)], 4
        )
        yield Measurement(MUSICXML, _format_label(name, paths), seconds, "lytk", peer_seconds, 6)
        paths = _sample_by_size(paths, music21_file_count)
        seconds, peer_seconds = measure_interleaved(
            [partial(_read_with_notegram, paths), partial(_read_each, _read_with_music21, paths)], 3
        )
        yield Measurement(
            MUSICXML, _format_label(name, paths), seconds, "music21", peer_seconds, 90
        )


def _measure_musescore() -> Iterator[Measurement]:
    data = get_data_directory()
    exports = {path.stem: path for path in data.rglob("*.mxl")}
    for name, pattern in (("songs", "lc*"), ("symphony movements", "Beethoven*")):
        paths = select_held_out(data.glob(f"musescore/{pattern}.mscz"))
        as_mxl = [exports[path.stem] for path in paths]
        seconds, peer_seconds = measure_interleaved(
            [partial(_read_with_notegram, paths), partial(_read_with_notegram, as_mxl)], 5
        )
        yield Measurement(
            MUSESCORE,
            _format_label(f"{name} (.mscz)", paths),
            seconds,
            ".mxl exports",
            peer_seconds,
            1 / 1.5,
        )
    plain = select_held_out(data.glob("musescore/*.mscx"))
    paths = _sample_by_size([path for path in plain if OLD_VERSION not in path.read_bytes()], 8)
    seconds = measure_seconds(partial(_read_with_notegram, paths))
    yield Measurement(
        MUSESCORE, _format_label("songs (.mscx)", paths), seconds, "ms3", _time_ms3(paths), 50
    )


def _sample_by_size(paths: list[Path], count: int) -> list[Path]:
    """Return `count` of `paths`, evenly spaced by file size."""
    by_size = sorted(paths, key=lambda path: path.stat().st_size)
    count = min(count, len(paths))
    return [by_size[len(paths) * (2 * index + 1) // (2 * count)] for index in range(count)]


def _format_label(name: str, paths: list[Path]) -> str:
    return f"{len(paths)} {name}, {sum(len(notes.read(path)) for path in paths):,} notes"


def _read_with_notegram(paths: list[Path]) -> None:
    for cached_function in _find_reader_caches():
        cached_function.cache_clear()
    _read_each(notes.read, paths)


@cache
def _find_reader_caches() -> list[Any]:
    """Return every `lru_cache` function or method that the XML readers use."""
    modules = [module for name, module in sys.modules.items() if name.startswith(READER_MODULES)]
    values = [value for module in modules for value in vars(module).values()]
    methods = [
        method for value in values if isinstance(value, type) for method in vars(value).values()
    ]
    return [value for value in values + methods if hasattr(value, "cache_clear")]


def _read_each(read: Callable[[Path], object], paths: list[Path]) -> None:
    for path in paths:
        read(path)


def _read_with_lytk(path: Path) -> object:
    return lytk.from_musicxml(str(path)).notes()


def _read_with_music21(path: Path) -> object:
    score = music21.converter.parse(path, forceSource=True, storePickle=False)
    score.toSoundingPitch(inPlace=True)
    return [
        (number, note.offset, note.quarterLength, pitch.nameWithOctave, pitch.midi)
        for number, part in enumerate(score[music21.stream.Part])
        for note in part.flatten().notes
        for pitch in note.pitches
    ]


def _time_ms3(paths: list[Path]) -> float:
    """Time ms3 in a separate virtual environment, because it needs older NumPy and pandas.

    Set MS3_PYTHON to an interpreter for which those have wheels, or pip compiles them.
    """
    python = MS3_ENVIRONMENT / "bin" / "python"
    if not (python.parent / "ms3").exists():
        run_command(os.environ.get("MS3_PYTHON", sys.executable), "-m", "venv", MS3_ENVIRONMENT)
        run_command(python, "-m", "pip", "install", "ms3>=2.7")
    output = subprocess.check_output([python, "-c", MS3_TIMER, *paths])
    return float(output.split()[-1])
