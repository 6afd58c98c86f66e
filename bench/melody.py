"""Melody selection: its cost, and with `python -m bench.melody` its accuracy on the test works."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from bench import melody_data
from bench.timing import Measurement, get_data_directory, measure_interleaved, measure_seconds
from notegram.array_types import IntArray
from notegram.commands.ingest import ingest
from notegram.music import melody
from notegram.music.runs import find_run_starts
from notegram.music.score import Score, get_note_fields
from notegram.music.score_batch import ScoreBatch, batch_scores
from notegram.session import Engine

_REPEAT_COUNT = 16


def run_benchmarks() -> Iterator[Measurement]:
    threadpool_limits(1)  # as in ingest's parser process
    directory = get_data_directory() / "beethoven/symphonies"
    paths = sorted(directory.glob("*.mxl"))
    scores = [melody_data.parse_score(path.read_bytes(), path.name) for path in paths]
    (batch,) = batch_scores(scores)

    def ingest_symphonies() -> None:
        with TemporaryDirectory() as output_directory, Engine() as engine:
            ingest(engine, [str(directory)], output_directory)

    select_melodies = partial(melody.mark_melodies, batch.notes, scores)
    total_seconds, seconds = measure_interleaved([ingest_symphonies, select_melodies], 2)
    yield Measurement(
        "Melody selection",
        f"{len(scores)} symphony movements",
        seconds,
        "the rest of their ingest",
        total_seconds - seconds,
        target=1 / 0.3,
    )
    short_seconds, long_seconds = (
        measure_seconds(partial(melody.mark_melodies, repeated.notes, repeated.scores))
        for count in (1, _REPEAT_COUNT)
        for repeated in batch_scores([_repeat_score(scores[0], count)])
    )
    yield Measurement(
        "Melody selection",
        f"a movement {_REPEAT_COUNT} times as long",
        long_seconds,
        f"{_REPEAT_COUNT} times the movement",
        _REPEAT_COUNT * short_seconds,
    )


def _repeat_score(score: Score, count: int) -> Score:
    fields = get_note_fields(score)
    repeated = np.tile(fields, count)
    repeated[2] += (np.arange(count) * (fields[2] + fields[3]).max()).repeat(fields.shape[1])
    return replace(score, notes=repeated.T.ravel())


def find_highest_notes(batch: ScoreBatch) -> IntArray:
    """Return the row of the highest note at each onset of a batch of one score."""
    rows = np.flatnonzero(batch.sounding_duration)
    rows = rows[np.lexsort((-batch.noteheads.midi[rows], batch.noteheads.onset[rows]))]
    return rows[find_run_starts(batch.noteheads.onset[rows])]


def evaluate_example(example: melody_data.Example) -> tuple[list[float], IntArray]:
    """Return the F1 of `auto`, the highest notes and `lead`, and the run lengths of `auto`."""
    (batch,) = batch_scores([example.score])
    onset, midi = batch.noteheads.onset / example.score.divisions, batch.noteheads.midi
    selections = batch.is_melody, find_highest_notes(batch), batch.is_lead
    parts = batch.noteheads.part[batch.is_melody][onset[batch.is_melody].argsort()]
    f1_scores = [melody_data.compute_f1(example, onset[rows], midi[rows]) for rows in selections]
    return f1_scores, np.diff(find_run_starts(parts), append=len(parts))


def print_accuracy_table() -> None:
    print("| Test works | Count | `auto` | Highest note | `lead` | Median run |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, read_examples in melody_data.DATASETS.items():
        f1_scores, run_lengths = zip(*map(evaluate_example, read_examples(["test"])), strict=True)
        means = " | ".join(f"{mean:.3f}" for mean in np.mean(f1_scores, axis=0))
        median_run = np.median(np.concatenate(run_lengths))
        print(f"| {name} | {len(f1_scores)} | {means} | {median_run:.0f} |", flush=True)


if __name__ == "__main__":
    print_accuracy_table()
