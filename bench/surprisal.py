"""Cross-validated surprisal of folk tunes: the default model beside the reference PPM in plain
Python, and the other models beside the default.

Every run goes from the encoded notes to all measures, including training. Compilation is not timed.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from bench.timing import Measurement, load_european_tunes, measure_interleaved, measure_seconds
from notegram.algorithms.context_tree import MelodyLayout
from notegram.array_types import FloatArray, IntArray
from notegram.config import Surprisal
from notegram.ingest import tabulation
from notegram.music.encoding import Encoding
from notegram.music.note_attributes import AttributedNotes, get_attributes
from notegram.music.score import Piece
from notegram.stages import surprisal_models
from tests.reference import ppm as reference

FOLD_COUNT = 10
MIN_SPEEDUP = 100
MAX_SLOWDOWNS = {"idyom": 5, "mixture": 25}
MAX_GROWTH = 12


def encode_pieces(pieces: Sequence[Piece]) -> AttributedNotes:
    """Return the melodies of `pieces`, with every attribute."""
    works, events = tabulation.tabulate_pieces(pieces, range(len(pieces)))
    encoding = Encoding("score", "pitch", "auto", None, True, get_attributes("score"))
    encoded = encoding.encode_events(works, events)
    columns = {"symbol": encoded.symbols} | encoded.attributes
    alphabets = {name: np.unique(values[~np.isnan(values)]) for name, values in columns.items()}
    return AttributedNotes(columns, alphabets, np.unique(encoded.offsets))


def get_folds(notes: AttributedNotes) -> IntArray:
    """Return the fold of each melody. A fold is a run of adjacent melodies."""
    melody_count = len(notes.offsets) - 1
    return np.arange(melody_count) * FOLD_COUNT // melody_count


def cross_validate(config: Surprisal, notes: AttributedNotes) -> FloatArray:
    """Return the measures of `notes` under the model of `config`, shape (6, note_count)."""
    folds = get_folds(notes)
    layout = MelodyLayout(notes.offsets, np.ones(len(folds), np.bool_))
    config = surprisal_models.apply_model_defaults(config)
    model = surprisal_models.create_model(config, "score", notes, layout)
    bounds = notes.offsets[np.searchsorted(folds, np.arange(FOLD_COUNT + 1))].tolist()
    return np.hstack(
        [
            batch.measures
            for start, stop in pairwise(bounds)
            for batch in model.predict_notes(slice(start, stop), False)
        ]
    )


def run_benchmarks() -> Iterator[Measurement]:
    pieces = load_european_tunes()
    shuffled = [pieces[index] for index in np.random.default_rng(0).permutation(len(pieces))]
    tenth, whole = encode_pieces(shuffled[: len(pieces) // 10]), encode_pieces(shuffled)
    yield _compare_with_reference(tenth)
    for model, max_slowdown in MAX_SLOWDOWNS.items():
        config = Surprisal.model_validate({"model": model})
        runs = [(config, tenth), (config, whole), (Surprisal(), whole)]
        tenth_seconds, seconds, default_seconds = measure_interleaved(
            [partial(cross_validate, *arguments) for arguments in runs], 2
        )
        measured = f"Surprisal, --model {model}", _describe_notes(whole), seconds
        yield Measurement(*measured, "--model ppm", default_seconds, 1 / max_slowdown)
        yield Measurement(*measured, "a tenth of the tunes", tenth_seconds, 1 / MAX_GROWTH)


def _describe_notes(notes: AttributedNotes) -> str:
    return f"{len(notes.offsets) - 1:,} folk melodies, {notes.offsets[-1]:,} notes"


def _compare_with_reference(notes: AttributedNotes) -> Measurement:
    lines = [
        [notes.columns["symbol"][start:stop].tolist()] for start, stop in pairwise(notes.offsets)
    ]
    folds, expected = get_folds(notes).tolist(), []
    reference_seconds = measure_seconds(
        lambda: expected.extend(reference.cross_validate(lines, folds)), 1
    )
    np.testing.assert_allclose(cross_validate(Surprisal(), notes).T, expected, rtol=1e-9)
    return Measurement(
        "Surprisal, cross-validated",
        _describe_notes(notes),
        measure_seconds(partial(cross_validate, Surprisal(), notes), 5),
        "a literal PPM",
        reference_seconds,
        MIN_SPEEDUP,
    )
