"""How often the intervals of `entropy` are right: `python -m bench.entropy_coverage [TRIALS]`."""

import sys
from statistics import fmean

import numpy as np
import pyarrow as pa

import notegram
from bench import markov_sources

SOURCE_ORDER = 2
_PHRASE_LENGTH = 64


def run_repeat_trials(trial_count: int, seed: int = 0) -> pa.Table:
    """Return the `entropy` rows of corpora of 60 looped phrases and 60 edited copies."""
    rng = np.random.default_rng(seed)
    tables = []
    for trial in range(trial_count):
        transitions = markov_sources.draw_transitions(rng, SOURCE_ORDER)
        phrases = markov_sources.sample_phrases(rng, transitions, 60, _PHRASE_LENGTH)
        notes = markov_sources.build_note_table(*markov_sources.add_edited_copies(rng, phrases, 3))
        tables.append(notegram.compute_entropy(notes, runs=0, seed=trial).tables["entropy"])
    return pa.concat_tables(tables)


def run_trend_trials(trial_count: int, seed: int = 0) -> pa.Table:
    """Return the `trend` rows of corpora from one source, whose groups grow from 15 to 75 works."""
    rng = np.random.default_rng(seed)
    periods = np.arange(5).repeat(15 * np.arange(1, 6))
    tables = []
    for trial in range(trial_count):
        transitions = markov_sources.draw_transitions(rng, SOURCE_ORDER)
        phrases = markov_sources.sample_phrases(rng, transitions, len(periods), _PHRASE_LENGTH)
        notes = markov_sources.build_note_table(phrases, period=periods)
        result = notegram.compute_entropy(notes, by="period", runs=0, seed=trial)
        tables.append(result.tables["trend"])
    return pa.concat_tables(tables)


def compute_positive_rate(table: pa.Table, column: str, order: int) -> float:
    """Return the fraction of the rows of `order` whose lower bound `column` is above 0."""
    return fmean(row[column] > 0 for row in table.to_pylist() if row["order"] == order)


def compute_trend_coverage(table: pa.Table, measure: str, order: int) -> float:
    """Return the fraction of the rows of `measure` and `order` whose interval includes 0."""
    rows = (row for row in table.to_pylist() if (row["measure"], row["order"]) == (measure, order))
    return fmean(row["slope_low"] <= 0 <= row["slope_high"] for row in rows)


def print_rates(trial_count: int) -> None:
    repeats, trends = run_repeat_trials(trial_count), run_trend_trials(trial_count)
    print("| Measure | Order | Interval above 0 | Trend's interval includes 0 |\n|---|--:|--:|--:|")
    for stem in ("benefit", "cross_work_benefit"):
        for order in range(1, 5):
            positive_rate = compute_positive_rate(repeats, f"{stem}_low", order)
            coverage = compute_trend_coverage(trends, f"{stem}_pct", order)
            print(f"| {stem}_pct | {order} | {positive_rate:.1%} | {coverage:.1%} |")


if __name__ == "__main__":
    print_rates(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
