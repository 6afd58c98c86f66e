"""The Zipf kernels compared with reference implementations, excluding start-up and compilation."""

import logging
import signal
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
lazy from music21 import converter, harmony

from bench.timing import (
    Measurement,
    get_data_directory,
    get_music21_directory,
    measure_interleaved,
    measure_seconds,
    select_held_out,
)
from notegram.algorithms.curve_fitting import fit_spectra
from notegram.algorithms.likelihood_ratios import compare_likelihoods
from notegram.algorithms.ngca import ngca
from notegram.algorithms.ragged import count_values, get_offsets
from notegram.algorithms.tail_index import tail_test
from notegram.algorithms.zipf_thresholds import MIN_TYPE_COUNT
from notegram.array_types import IntArray
from notegram.config import Zipf
from notegram.music.units import NoteSequences
from notegram.stages.zipf_measures import measure_batch
from tests.reference import fits as reference_fits
from tests.reference import ngca as reference_ngca
from tests.reference.likelihood import compare_with_powerlaw
from tests.reference.tail import estimate_gammas
from tests.reference.units import group_gchords
from tests.zipf_input import read_works

MAX_SHORT_SPECTRUM_COUNT = 10_000
TAILESTIM_TIMEOUT = 5  # CPU seconds: about ten times what tailestim needs for a movement


class TailestimError(Exception):
    """tailestim raised, exited or timed out."""


def run_benchmarks() -> Iterator[Measurement]:
    paths = select_held_out((get_data_directory() / "beethoven/symphonies").glob("*.mxl"))
    notes_by_path = {path: _read_note_labels(path) for path in paths}
    paths.sort(key=lambda path: len(notes_by_path[path]))
    shortest, median, longest = paths[0], paths[len(paths) // 2], paths[-1]
    for path in (shortest, median):
        yield _measure_ngca(notes_by_path[path], path)
    yield from _measure_ngca_growth(list(chain.from_iterable(map(notes_by_path.get, paths))))
    yield from _measure_tail_test(median)
    yield from map(_measure_likelihoods, ["CAIDA_KONECT", "Libimseti_in_KONECT", "Pareto"])
    yield _measure_fits("units of hymns and folk tunes", _read_short_frequencies())
    yield _measure_fits(f"units of {longest.stem}", _read_frequencies(longest))


def _read_note_labels(path: Path) -> list[str]:
    sequences = NoteSequences.from_scores(read_works(path), written=True)
    return sequences.labels.take(sequences.label_indices).to_pylist()


def _read_frequencies(*paths: Path, unit: str | None = None) -> list[IntArray]:
    """Return the type frequencies of each work and unit that has at least `MIN_TYPE_COUNT`."""
    measures = measure_batch(read_works(*paths), Zipf(written=True, min_notes=2**62))
    return [
        np.repeat(*np.array([list(point.values()) for point in row["spectrum"]]).T)
        for row in measures.select(["unit", "types", "spectrum"]).to_pylist()
        if row["types"] >= MIN_TYPE_COUNT and unit in (None, row["unit"])
    ]


def _read_short_frequencies() -> list[IntArray]:
    hymns = select_held_out((get_data_directory() / "hymns").glob("*.abc"))
    tunes = select_held_out((get_music21_directory() / "essenFolksong").glob("*.abc"))
    return _read_frequencies(*hymns, *tunes)[:MAX_SHORT_SPECTRUM_COUNT]


def _read_tail_sample(name: str) -> IntArray:
    values, counts = np.loadtxt(get_data_directory() / f"tails/{name}.dat").T
    return np.repeat(np.rint(values).astype(np.int64), counts.astype(int))


def _measure_ngca(notes: list[str], path: Path) -> Measurement:
    seconds = measure_seconds(partial(ngca, notes), 5)
    peer_seconds = measure_seconds(partial(reference_ngca.compress_tokens, notes), 1)
    label = f"{path.stem}, {len(notes):,} notes"
    return Measurement("nGCA", label, seconds, "Algorithm 1", peer_seconds, 1000)


def _measure_ngca_growth(notes: list[str]) -> Iterator[Measurement]:
    inputs = {
        "symphony movements": notes,
        "one note repeated": notes[:1] * 1_000_000,
        "a loop of 40 notes": notes[:40] * 25_000,
    }
    for name, tokens in inputs.items():
        for size in (len(tokens) // 10, len(tokens)):
            step = size // 10
            prefix = tokens[: 10 * step]
            tenths = [prefix[start : start + step] for start in range(0, len(prefix), step)]
            runs = [partial(_compress_each, [prefix]), partial(_compress_each, tenths)]
            seconds, tenths_seconds = measure_interleaved(runs, 7)
            label = f"{name}, {len(prefix):,} notes"
            yield Measurement(
                "nGCA growth", label, seconds, "its mean tenth", tenths_seconds / 10, 1 / 15
            )


def _compress_each(sequences: list[list[str]]) -> None:
    for tokens in sequences:
        ngca(tokens)


def _measure_tail_test(movement: Path) -> Iterator[Measurement]:
    inputs = {
        f"g-chords of {movement.stem}": _read_frequencies(movement, unit="gchords")[0],
        "CAIDA": _read_tail_sample("CAIDA_KONECT"),
    }
    for name, values in inputs.items():
        seconds = measure_seconds(partial(tail_test, values))
        for seed in range(3):  # only a run that completes is comparable
            with suppress(TailestimError):
                run_peer = partial(_run_tailestim, values, seed, 4 * TAILESTIM_TIMEOUT)
                label, peer_seconds = (
                    f"{name}, {len(values):,} values",
                    measure_seconds(run_peer, 1),
                )
                yield Measurement("Voitalov's test", label, seconds, "tailestim", peer_seconds, 10)
                break


def _measure_likelihoods(name: str) -> Measurement:
    sample = _read_tail_sample(name)
    seconds = measure_seconds(lambda: compare_likelihoods(*np.unique(sample, return_counts=True)))
    peer_seconds = measure_seconds(partial(compare_with_powerlaw, sample), 1)
    label = f"{name.partition('_')[0]}, {len(sample):,} values"
    return Measurement("Likelihood ratios", label, seconds, "powerlaw", peer_seconds, 10)


def _measure_fits(name: str, samples: list[IntArray]) -> Measurement:
    def run_kernel() -> None:
        fit_spectra(*count_values(np.concatenate(samples), get_offsets(list(map(len, samples)))))

    def run_peer() -> None:
        for frequencies in samples:
            _fit_with_scipy(frequencies)

    seconds, peer_seconds = measure_seconds(run_kernel), measure_seconds(run_peer, 1)
    label = f"{len(samples):,} {name}"
    return Measurement("Both fits", label, seconds, "curve_fit", peer_seconds, 10)


def _fit_with_scipy(frequencies: IntArray) -> None:
    for law in reference_fits.INITIAL_PARAMETERS:
        reference_fits.fit_law(law, frequencies)


def _run_tailestim(values: IntArray, seed: int = 0, timeout: float = TAILESTIM_TIMEOUT) -> None:
    def raise_timeout(*_: object) -> None:
        raise TimeoutError

    previous_handler = signal.signal(signal.SIGVTALRM, raise_timeout)
    signal.setitimer(signal.ITIMER_VIRTUAL, timeout)
    logging.disable(logging.WARNING)
    try:
        estimate_gammas(values, seed)
    except (TimeoutError, SystemExit, RuntimeError, ValueError) as error:
        raise TailestimError from error
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous_handler)
        logging.disable(logging.NOTSET)


def run_peer_study(path: Path) -> None:
    """Analyse the written notes of `path` with music21, Algorithm 1, curve_fit and tailestim.

    Call it from the main thread, which receives the timeout signal.
    """
    score = converter.parse(path, forceSource=True, storePickle=False).flatten()
    chords = group_gchords(
        (element.offset, element.quarterLength, pitch.nameWithOctave)
        for element in score.notes.getElementsNotOfClass(harmony.Harmony)
        for pitch in element.pitches
    )
    notes = list(chain.from_iterable(chords))
    for tokens in (notes, map("&".join, chords), reference_ngca.compress_tokens(notes)):
        frequencies = np.array(list(Counter(tokens).values()))
        _fit_with_scipy(frequencies)
        if len(notes) >= Zipf().min_notes:
            with suppress(TailestimError):
                _run_tailestim(frequencies)
