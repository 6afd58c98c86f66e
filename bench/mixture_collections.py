"""The collections that the mixture's shipped weights are fitted on."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import numpy as np

from bench.surprisal import encode_pieces
from bench.timing import get_data_directory, get_music21_directory
from notegram.algorithms.context_tree import MelodyLayout
from notegram.algorithms.mixture import MixtureModel
from notegram.algorithms.ragged import concatenate_ranges, get_offsets
from notegram.array_types import IntArray
from notegram.music.note_attributes import AttributedNotes
from notegram.readers import formats

# Omitted: kinder0, han1 and its sequel han2, for evaluation; altdeu20 and irl, for validation.
_ESSEN_PATTERNS = [
    *("altdeu10", "ballad[1-4]0", "ballad[5-8]0", "boehme10", "boehme20", "dva0", "erk5", "erk10"),
    *("erk20", "erk30", "fink0", "folkHaydn", "lot", "lux", "variant0", "zuccal0"),
]
# The arguments of `transform_notes`.
_TRANSFORMATIONS = {
    "erk20": (-1, 0, 2),
    "boehme20": (1, 7, 2),
    "altdeu10": (-1, 5, 0.5),
    "lot": (1, 2, 0.5),
    "hymns": (1, 9, 1),
}
_FORMATS = {".abc": "abc", ".mxl": "musicxml", ".krn": "kern", ".mid": "midi"}
_MAX_SONG_NOTE_COUNT = 100  # later notes mostly repeat these


class Collection(NamedTuple):
    notes: AttributedNotes
    fold_count: int = 10
    """With 1, the notes are predicted without any training melody."""

    def iterate_folds(self, max_note_count: int) -> Iterator[tuple[MixtureModel, IntArray]]:
        """Yield a model with the note indices of each fold, until `max_note_count` is reached."""
        offsets, sizes = self.notes.offsets, np.diff(self.notes.offsets)
        layout = MelodyLayout(offsets, np.ones(len(sizes), np.bool_))
        model = MixtureModel(self.notes.columns, self.notes.alphabets["symbol"], layout)
        order = np.random.default_rng(0).permutation(len(sizes))
        for fold in np.array_split(order, self.fold_count):
            if len(fold) and max_note_count > 0:
                lines = np.sort(fold[np.cumsum(sizes[fold]) - sizes[fold] < max_note_count])
                max_note_count -= sizes[lines].sum()
                yield model, concatenate_ranges(offsets[lines], sizes[lines])


def load_collections() -> list[Collection]:
    """Return collections of many sizes and styles, none of which is used for evaluation."""
    corpus, data = get_music21_directory(), get_data_directory()
    paths = {name: sorted(corpus.glob(f"essenFolksong/{name}.abc")) for name in _ESSEN_PATTERNS}
    paths["essen"] = [path for book in paths.values() for path in book]
    paths |= {name: sorted((corpus / name).glob("*.abc")) for name in ("airdsAirs", "ryansMammoth")}
    paths["hymns"] = sorted((data / "hymns").rglob("*.abc"))
    paths["palestrina"] = sorted((corpus / "palestrina").glob("*.krn"))[::5]
    paths["lieder"] = sorted((data / "lieder").rglob("*.mxl"))
    notes = {
        name: _encode_files((path, path.read_bytes()) for path in files)
        for name, files in paths.items()
    }
    with ZipFile(data / "pop/songs.zip") as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".mid"))
        notes["pop"] = _encode_files((Path(name), archive.read(name)) for name in names)
    notes |= {name: truncate_melodies(notes[name]) for name in ("lieder", "pop")}
    return [
        *map(Collection, notes.values()),
        *(Collection(transform_notes(notes[name], *how)) for name, how in _TRANSFORMATIONS.items()),
        *(Collection(notes[name], fold_count=1) for name in ("dva0", "folkHaydn")),
    ]


def _encode_files(files: Iterable[tuple[Path, bytes]]) -> AttributedNotes:
    pieces = (formats.parse_file(content, _FORMATS[path.suffix]) for path, content in files)
    return encode_pieces([piece for group in pieces for piece in group if not piece.error])


def truncate_melodies(notes: AttributedNotes) -> AttributedNotes:
    """Return the first `_MAX_SONG_NOTE_COUNT` notes of each melody."""
    sizes = np.minimum(np.diff(notes.offsets), _MAX_SONG_NOTE_COUNT)
    indices = concatenate_ranges(notes.offsets[:-1], sizes)
    columns = {name: values[indices] for name, values in notes.columns.items()}
    return AttributedNotes(columns, notes.alphabets, get_offsets(sizes))


def transform_notes(
    notes: AttributedNotes, direction: int, tonic_shift: int, time_scale: float
) -> AttributedNotes:
    """Return `notes` in an unfamiliar style, from which the network learns to trust the counts.

    A `direction` of -1 inverts the melodies, `tonic_shift` moves the tonic up by semitones, and
    `time_scale` multiplies all times.
    """
    columns = {name: values * time_scale for name, values in notes.columns.items()}
    columns["symbol"] = 69 + direction * (notes.columns["symbol"] - 69)
    columns["scale_degree"] = (direction * notes.columns["scale_degree"] - tonic_shift) % 12
    return AttributedNotes(columns, {"symbol": np.unique(columns["symbol"])}, notes.offsets)
