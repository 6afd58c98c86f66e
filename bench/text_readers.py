"""ABC, kern and MIDI collections beside lytk, as ingest reads them.

Each collection has up to 1,000 held-out files. "Parsed" is file to validated notes, which is what
lytk does. "Tabulated" adds ties, keys, melody selection and the corpus tables, which lytk has no
counterpart of. Imports and the loading of compiled kernels are not timed.
"""

import re
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from zipfile import ZipFile

import lytk

from bench.timing import (
    Measurement,
    get_data_directory,
    get_music21_directory,
    measure_interleaved,
    select_held_out,
)
from notegram.ingest.tabulation import tabulate_pieces
from notegram.music.score import Piece
from notegram.readers import formats

TARGET = 2
FILE_COUNT = 1000
SONG_COUNT = 100  # lytk takes 20 ms for each
_PEER_READERS = {"abc": lytk.from_abc_tunes, "kern": lytk.from_humdrum, "midi": lytk.from_midi}


def run_benchmarks() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as directory:
        for format, description, paths in _prepare_collections(Path(directory)):
            _tabulate_files(format, paths)
            *our_seconds, peer_seconds = measure_interleaved(
                [
                    partial(function, format, paths)
                    for function in (_parse_files, _tabulate_files, _run_peer)
                ],
                repeat_count=3,
            )
            for stage, seconds in zip(("parsed", "tabulated"), our_seconds, strict=True):
                label = f"{len(paths):,} {description}"
                yield Measurement(
                    f"{format}, {stage}", label, seconds, "lytk", peer_seconds, TARGET
                )


def _prepare_collections(directory: Path) -> list[tuple[str, str, list[Path]]]:
    """Return the format, description and files of each collection, written under `directory`."""
    corpus, data = get_music21_directory(), get_data_directory()
    tunes = select_held_out(corpus.glob("ryansMammoth/*.abc"))
    for book in select_held_out(corpus.glob("oneills1850/*.abc")):
        for tune in re.split(rb"(?m)^(?=X:)", book.read_bytes())[1:]:
            tunes.append(directory / f"{len(tunes)}.abc")
            tunes[-1].write_bytes(tune)
    tunes = tunes[:FILE_COUNT]
    exports = [directory / f"{index}.mid" for index in range(len(tunes))]
    for tune_path, export_path in zip(tunes, exports, strict=True):
        lytk.to_midi(lytk.from_abc_tunes(str(tune_path))[0], str(export_path), unfold_repeats=False)
    with ZipFile(data / "pop" / "songs.zip") as archive:
        archive.extractall(directory / "songs")
    songs = select_held_out((directory / "songs").rglob("*.mid"))[:SONG_COUNT]
    return [
        ("abc", "fiddle tunes", tunes),
        ("abc", "hymns in four voices", select_held_out(data.glob("hymns/*.abc"))),
        ("kern", "Palestrina movements", select_held_out(corpus.glob("palestrina/*.krn"))),
        ("midi", "fiddle tunes exported by lytk", exports),
        ("midi", "performed pop songs", songs),
    ]


def _parse_files(format: str, paths: list[Path]) -> list[Piece]:
    pieces = (piece for path in paths for piece in formats.parse_file(path.read_bytes(), format))
    return [piece for piece in pieces if piece.error is None]


def _tabulate_files(format: str, paths: list[Path]) -> None:
    pieces = _parse_files(format, paths)
    tabulate_pieces(pieces, range(len(pieces)))


def _run_peer(format: str, paths: list[Path]) -> None:
    for path in paths:
        _PEER_READERS[format](str(path))
