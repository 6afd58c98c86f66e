from collections import Counter

import pytest

from corpus_factories import make_abc_tune, make_midi_pitches, read_csv_rows, write_files
from notegram import config
from notegram.algorithms.conditional_entropy import OBSERVED, SumOptions
from notegram.algorithms.permutation_baseline import UNITS_PER_BIT
from notegram.commands import entropy
from notegram.commands.ingest import ingest
from notegram.errors import NotegramError
from notegram.stages.entropy import count_ngrams, entropy_sums, ngram_table, unpack_sums
from reference import entropy as reference

FILES = {f"{seed}.abc": make_abc_tune(seed, composer="AB"[seed % 2]) for seed in range(6)}


@pytest.fixture(scope="module")
def corpus(engine, tmp_path_factory):
    directory = tmp_path_factory.mktemp("tunes")
    return ingest(engine, [str(write_files(directory / "in", FILES))], str(directory / "corpus"))


def test_dataframe_functions_match_reference(spark_engine):
    tunes = [[2.0, 2.0, 1.0, 2.0, 2.0, 1.0], [-1.0, 2.0, 2.0, 1.0, 2.0, 2.0, 2.0]]
    melodies = spark_engine.spark.createDataFrame([(0, t) for t in tunes], ["stratum", "symbols"])
    counts = count_ngrams(melodies, max_order=2, shards=3)
    targets = reference.collect_targets(tunes, 2)

    rows = ngram_table(counts).where("order = 2").collect()
    actual = {(*(s or "*" for s in row["context"]), row["target"]): row["count"] for row in rows}
    assert actual == Counter((*context, t) for context in targets for t in targets[context])

    _, _, row = unpack_sums(entropy_sums(counts, SumOptions(run_count=3)).toArrow(), 3).paper
    expected = reference.compute_conditional_entropy(targets)
    assert row[OBSERVED] / UNITS_PER_BIT / 13 == pytest.approx(expected)


def test_entropy_uses_only_works_selected_by_where(spark_engine, corpus, tmp_path):
    settings = config.Entropy(where="composer != 'A'", max_order=1)
    record = entropy.run(spark_engine, corpus, str(tmp_path), settings)
    assert record["works_left_out"] == {"not selected by --where": 3}
    targets = reference.collect_targets(map(make_midi_pitches, [1, 3, 5]), 1, (60, 12))
    actual = float(read_csv_rows(tmp_path / "entropy.csv")[1]["ce"])
    assert actual == pytest.approx(reference.compute_conditional_entropy(targets))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "yaer < 1900"}, "no column 'yaer'.*did you mean year"),
        ({"where": "year <"}, "--where 'year <': Syntax error"),
        ({"where": "title"}, "condition"),
        ({"where": "count(*) > 1"}, "--where"),
        ({"where": "year = 1066"}, r"no work is left to analyse \(not selected by --where: 6\)"),
        ({"by": "compser"}, "did you mean composer"),
    ],
)
def test_entropy_raises_one_line_error_for_invalid_selection(
    spark_engine, corpus, tmp_path, options, message
):
    with pytest.raises(NotegramError, match=message) as error:
        entropy.run(spark_engine, corpus, str(tmp_path), config.Entropy(**options))
    assert "\n" not in str(error.value)
