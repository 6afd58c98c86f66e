"""Scores with a reference melody, split into training, validation and test works."""

import io
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import mido
import numpy as np

from bench.timing import get_data_directory, get_music21_directory
from notegram.array_types import FloatArray, IntArray
from notegram.music.score import Score, get_note_fields
from notegram.music.score_batch import batch_scores
from notegram.readers import formats

type Split = Literal["training", "validation", "test"]

# Whole symphonies, because the movements of one share an orchestra and an annotator's habits.
_SYMPHONY_SPLITS: dict[str, Split] = {
    **dict.fromkeys(["Op.36", "Op.67", "Op.92"], "test"),
    "Op.60": "validation",
}
_MIDI_TOLERANCE = 0.125


@dataclass(frozen=True)
class Example:
    """A score without lyrics, and its reference melody."""

    score: Score
    onset: FloatArray
    """Of each melody note, in quarter notes, ascending."""
    midi: IntArray
    tolerance: float = 1e-6
    """The largest difference of onsets, in quarter notes, between matching notes."""
    countermelody: Example | None = None
    """A second line, such as a song's instrumental introduction and fills; only for training."""


def get_split(path: Path) -> Split:
    """Return `test` for a quarter of the files, and `validation` for a tenth."""
    checksum = zlib.crc32(path.stem.encode())
    if checksum % 4 == 1:
        return "test"
    return "validation" if checksum % 10 == 0 else "training"


def parse_score(data: bytes, file_name: str) -> Score:
    score = formats.parse_file(data, formats.get_format(file_name) or "")[0]
    assert isinstance(score, Score)
    return score


def make_example(score: Score, reference: Score, part: int, tolerance: float = 1e-6) -> Example:
    """Return `score` without lyrics, with the top line of `part` of `reference` as its melody."""
    (batch,) = batch_scores([reference])
    mask = batch.is_top_line & (batch.noteheads.part == part)
    onset = batch.noteheads.onset[mask] / reference.divisions
    return Example(replace(score, lyric_counts={}), onset, batch.noteheads.midi[mask], tolerance)


def read_symphonies(splits: Iterable[Split]) -> Iterator[Example]:
    """Yield the Beethoven movements in `splits`, with the Hauptstimme melody scores."""
    data = get_data_directory()
    with zipfile.ZipFile(data / "melody/beethoven-melodies.zip") as archive:
        for path in sorted(data.glob("beethoven/symphonies/*.mxl")):
            if _SYMPHONY_SPLITS.get(path.stem.split("_")[1], "training") in splits:
                reference = parse_score(archive.read(f"{path.stem}_melody.mxl"), path.name)
                yield make_example(parse_score(path.read_bytes(), path.name), reference, 1)


def _read_pop_files(splits: Iterable[Split]) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(get_data_directory() / "pop/songs.zip") as archive:
        for name in sorted(archive.namelist()):
            if get_split(Path(name)) in splits:
                yield name, archive.read(name)


def read_merged_pop(splits: Iterable[Split]) -> Iterator[Example]:
    """Yield the POP909 songs rewritten as one unnamed track on one channel at constant velocity."""
    for name, data in _read_pop_files(splits):
        file, stream = mido.MidiFile(file=io.BytesIO(data)), io.BytesIO()
        for track in file.tracks:
            for index, message in enumerate(track):
                if message.type == "track_name":
                    track[index] = mido.MetaMessage("text", time=message.time)
                elif hasattr(message, "channel"):
                    message.channel = 0
                    if message.type == "note_on" and message.velocity:
                        message.velocity = 80
        file.tracks = [mido.merge_tracks(file.tracks, skip_checks=True)]
        file.save(file=stream)
        merged = parse_score(stream.getvalue(), name)
        reference = parse_score(data, name)
        melody, bridge = (make_example(merged, reference, part, _MIDI_TOLERANCE) for part in (1, 2))
        yield replace(melody, countermelody=bridge if len(bridge.onset) else None)


def read_shuffled_pop(splits: Iterable[Split]) -> Iterator[Example]:
    """Yield the POP909 songs with their tracks unnamed and in a random order."""
    for name, data in _read_pop_files(splits):
        score = parse_score(data, name)
        fields = get_note_fields(score).copy()
        permutation = np.random.default_rng(zlib.crc32(data)).permutation(fields[0].max())
        fields[0] = permutation[fields[0] - 1] + 1
        shuffled = replace(score, notes=fields.T.ravel(), part_names={}, part_programs={})
        yield make_example(shuffled, score, 1)


def _read_files(paths: Iterable[Path], splits: Iterable[Split]) -> Iterator[Score]:
    for path in sorted(paths):
        if get_split(path) in splits:
            yield parse_score(path.read_bytes(), path.name)


def read_lieder(splits: Iterable[Split]) -> Iterator[Example]:
    """Yield the songs for one voice, with the vocal part as the melody and without part names."""
    for score in _read_files(get_data_directory().glob("lieder/**/*.mxl"), splits):
        vocal_parts = [part for part, count in score.lyric_counts.items() if count]
        if len(vocal_parts) == 1:
            unnamed = replace(score, part_names={}, part_programs={})
            yield make_example(unnamed, score, vocal_parts[0])


def read_hymns(splits: Iterable[Split]) -> Iterator[Example]:
    """Yield hymns and Bach chorales, with the soprano as the melody and without part names."""
    hymns = get_data_directory().glob("hymns/**/*.abc")
    for score in _read_files([*hymns, *get_music21_directory().glob("bach/bwv*.mxl")], splits):
        if get_note_fields(score)[0].max() <= 4:  # more parts are obbligato instruments
            yield make_example(replace(score, part_names={}, part_programs={}), score, 1)


DATASETS: dict[str, Callable[[Iterable[Split]], Iterator[Example]]] = {
    "Symphonies": read_symphonies,
    "Pop, one track": read_merged_pop,
    "Pop, shuffled tracks": read_shuffled_pop,
    "Lieder": read_lieder,
    "Hymns and chorales": read_hymns,
}


def match_reference(example: Example, onset: FloatArray, midi: IntArray, modulus: int) -> IntArray:
    """Return the index of the melody note that each note matches, or -1.

    Args:
        example: The reference melody.
        onset: The onsets of the notes, in quarter notes.
        midi: Their MIDI numbers.
        modulus: 12 to compare pitch classes, or 128 to compare pitches.
    """
    stride = max(example.onset.max(initial=0), onset.max(initial=0)) + 1
    reference_keys = example.midi % modulus * stride + example.onset
    order = reference_keys.argsort()
    keys = midi % modulus * stride + onset
    matches = order.take(reference_keys[order].searchsorted(keys - example.tolerance), mode="clip")
    return np.where(abs(reference_keys[matches] - keys) <= example.tolerance, matches, -1)


def compute_f1(example: Example, onset: FloatArray, midi: IntArray) -> float:
    """Return the F1 score of predicted notes on onset and pitch class, matched one to one."""
    match_count = len(np.setdiff1d(match_reference(example, onset, midi, 12), [-1]))
    return 2 * match_count / (len(onset) + len(example.onset))
