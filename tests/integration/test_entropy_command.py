import random
from collections import Counter

import pyarrow.parquet as pq
import pytest

from corpus_factories import make_abc_tune, make_midi_pitches, read_csv_rows, write_files
from notegram import config
from notegram.commands import entropy
from notegram.commands.ingest import ingest
from notegram.report.result_reader import StoredResult
from reference import entropy as reference

SEEDS = {"Long": range(40), "Mid": range(40, 65), "=Short": range(65, 75)}
FILES = {
    f"{seed:02}.abc": make_abc_tune(seed, composer=composer)
    for composer, seeds in SEEDS.items()
    for seed in seeds
} | {
    "copy.abc": make_abc_tune(0, composer="Long"),
    "minor.abc": make_abc_tune(99, composer="Long", key="Am"),
}


def run_entropy(engine, directory, files, ingest_config=None, **options):
    sources = [str(write_files(directory / "in", files))]
    corpus = ingest(engine, sources, str(directory / "corpus"), ingest_config)
    record = entropy.run(engine, corpus, str(directory), config.Entropy(**options))
    return StoredResult(str(directory), record)


def read_ngram_counts(directory, order):
    rows = pq.read_table(directory / "counts", filters=[("order", "=", order)]).to_pylist()
    return {(*row["context"], row["target"]): row["count"] for row in rows}


def test_entropy_matches_reference_and_accounts_for_every_work(engine, tmp_path):
    result = run_entropy(engine, tmp_path, FILES, distinct=True)
    assert result.record["works_used"] == 75
    assert list(result.record["works_left_out"].values()) == [1, 1]
    melodies = list(map(make_midi_pitches, range(75)))
    targets = [reference.collect_targets(melodies, order, (60, 12)) for order in range(5)]
    expected = list(map(reference.compute_conditional_entropy, targets))
    assert [row["ce"] for row in result.read_rows("entropy")] == pytest.approx(expected)
    transitions = Counter((str(c[0]), str(t)) for c, ts in targets[1].items() for t in ts)
    rows = read_csv_rows(tmp_path / "transitions.csv")
    assert {(row["context"], row["target"]): int(row["count"]) for row in rows} == transitions
    assert sum(pq.read_table(tmp_path / "counts")["count"].to_pylist()) == 5 * 75 * 40


def test_group_results_equal_a_separate_run_and_differences_are_size_matched(engine, tmp_path):
    grouped = run_entropy(engine, tmp_path / "grouped", FILES, by="Composer")
    mid_files = {name: text for name, text in FILES.items() if "C:Mid" in text}
    separate = run_entropy(engine, tmp_path / "separate", mid_files)
    for name in separate.record["tables"]:
        expected = [row | {"group": "Mid"} for row in separate.read_rows(name)]
        assert grouped.read_rows(name, ["Mid"]) == expected, name

    rows = [row for row in grouped.read_rows("differences") if row["order"] == 2]
    sizes = {(row["group_a"], row["group_b"]): (row["tokens_a"], row["tokens_b"]) for row in rows}
    assert sizes["=Short", "Mid"] == (400, 400)
    assert sizes["Long", "Mid"] in [(1000, 1000), (1040, 1000), (960, 1000)]
    assert rows[-1]["benefit_b"] == separate.read_rows("entropy")[2]["benefit_pct"]
    assert all(row["difference_low"] < row["difference"] < row["difference_high"] for row in rows)


def test_entropy_matches_reference_on_token_sequences_and_labels_counts(engine, tmp_path):
    sequences = [["I", "IV", "V7", "I"], ["i", "ii6", "V7", "i"], ["I", "ii6", "V7", "I", "IV"]]
    files = {"chords.txt": "\n".join(map(" ".join, sequences))}
    result = run_entropy(engine, tmp_path, files, config.IngestConfig(format="tokens"), max_order=2)
    for order, row in enumerate(result.read_rows("entropy")):
        targets = reference.collect_targets(sequences, order)
        assert row["ce"] == pytest.approx(reference.compute_conditional_entropy(targets))
        assert read_ngram_counts(tmp_path, order) == Counter(
            (*(None if symbol == "*" else symbol for symbol in context), target)
            for context in targets
            for target in targets[context]
        )


@pytest.mark.parametrize(
    ("files", "viewpoint", "expected"),
    [
        ({"a.txt": "Aé a"}, "paper", [(None, "a"), ("a", "é"), ("é", " "), (" ", "a")]),
        ({"a.abc": "X:1\nL:1/8\nK:C\nE D C2|]"}, "interval", [(None, -2.0), (-2.0, -2.0)]),
        (
            {"a.abc": "X:1\nL:1/8\nK:C\nE D C2|]"},
            "interval+duration",
            [(None, "(-2, 0.5)"), ("(-2, 0.5)", "(-2, 1)")],
        ),
    ],
)
def test_counts_have_readable_symbols(engine, tmp_path, files, viewpoint, expected):
    ingest_config = config.IngestConfig(format="text" if "a.txt" in files else None)
    run_entropy(engine, tmp_path, files, ingest_config, viewpoint=viewpoint, mode="any")
    assert read_ngram_counts(tmp_path, 1) == Counter(expected)


def test_entropy_matches_reference_on_full_size_hymn_tune_index(engine, tmp_path):
    rng, lines, melodies = random.Random(0), [], []
    for number in range(1, 17_684):
        for variant in ["", "a"] if number % 10 == 0 else [""]:
            mode, octave, steps = rng.choice(["major", "minor"]), 0, []
            for phrase in (1, 2):
                text = ""
                for degree in rng.choices(range(1, 8), k=6):
                    if steps and rng.random() < 0.1:
                        shift = rng.choice([-1, 1]) if octave == 0 else -octave
                        octave, text = octave + shift, text + ("U" if shift > 0 else "D")
                    text += str(degree)
                    steps.append(21 + degree + 7 * octave)
                lines.append(f"{number}.\t{variant}\t{mode}\t{phrase}\t{text}\n")
            melodies += [] if variant else [steps]
    result = run_entropy(engine, tmp_path, {"index.hti": "".join(lines)})
    assert result.record["works_used"] == 17_683
    assert result.record["works_left_out"] == {"a variant of another tune": 1768}
    for order, row in enumerate(result.read_rows("entropy")):
        targets = reference.collect_targets(melodies, order, (22, 7))
        assert (row["tokens"], row["contexts"]) == (17_683 * 12, len(targets))
        assert row["ce"] == pytest.approx(reference.compute_conditional_entropy(targets))
    assert {row["interval"] for row in result.read_rows("intervals")} == {"*", *"01234567"}
