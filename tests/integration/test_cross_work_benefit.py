import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

import notegram
from bench import entropy_coverage
from bench.markov_sources import build_note_table, draw_transitions, sample_phrases
from notegram.algorithms.benefit import fit_trend
from notegram.stages import benefit_tables
from reference import entropy as reference


def sample_source(seed, order, phrase_count, length=32):
    rng = np.random.default_rng(seed)
    return sample_phrases(rng, draw_transitions(rng, order), phrase_count, length)


def get_rows(result, table_name, **values):
    return [row for row in result.tables[table_name].to_pylist() if values.items() <= row.items()]


def test_cross_work_benefit_matches_reference_and_counts_duplicates_once_per_group():
    phrases = sample_source(0, 2, 12).tolist()
    works = {"a": phrases[:8], "b": phrases[4:]}
    sequences = [*works["a"], *works["a"][:3], *works["b"]]
    result = notegram.compute_entropy(sequences, labels=["a"] * 11 + ["b"] * 8, max_order=3)
    for row in get_rows(result, "entropy"):
        melodies = [[melody] for melody in works[row["group"]]]
        targets = reference.collect_cross_work_targets(melodies, row["order"])
        assert row["cross_work_tokens"] == sum(map(len, targets.values()))
        expected = reference.compute_benefit_pct(targets) if row["order"] else None
        assert row["cross_work_benefit_pct"] == pytest.approx(expected, abs=1e-4)


def test_cross_work_benefit_is_zero_beyond_order_of_looped_source():
    notes = build_note_table(np.tile(sample_source(1, 1, 1000), 4))
    result = notegram.compute_entropy(notes)
    columns = result.tables["entropy"].to_pydict()
    assert columns["cross_work_benefit_pct"][2:] == pytest.approx([0, 0, 0], abs=0.3)
    assert columns["benefit_pct"][4] > 5
    assert any("measures disagree at orders 2 to 4" in finding for finding in result.findings)


def test_cross_work_interval_detects_source_order_despite_loops_and_edited_copies():
    table = entropy_coverage.run_repeat_trials(12)
    rates = [
        entropy_coverage.compute_positive_rate(table, "cross_work_benefit_low", order)
        for order in (2, 3, 4)
    ]
    assert rates[0] == 1
    assert max(rates[1:]) <= 0.1
    assert entropy_coverage.compute_positive_rate(table, "benefit_low", 4) == 1


def test_trend_interval_covers_zero_for_source_without_trend():
    table = entropy_coverage.run_trend_trials(10)
    coverages = [
        entropy_coverage.compute_trend_coverage(table, "cross_work_benefit_pct", order)
        for order in range(1, 5)
    ]
    assert np.mean(coverages) >= 0.9


def test_findings_claim_no_difference_when_one_group_only_repeats_itself():
    phrases = sample_source(2, 2, 600)
    sequences = [*np.tile(phrases[:100], 4), *phrases[100:]]
    result = notegram.compute_entropy(sequences, labels=["looped"] * 100 + ["plain"] * 500)
    [row] = get_rows(result, "differences", order=3)
    assert row["difference_low"] > 0
    assert row["cross_work_difference_low"] < 0 < row["cross_work_difference_high"]
    assert row["cross_work_tokens_a"] == pytest.approx(row["cross_work_tokens_b"], rel=0.01)
    [finding] = (text for text in result.findings if text.startswith("At order 3 and matched"))
    assert "no clear difference. The paper's measure disagrees" in finding


def test_difference_is_null_when_whole_works_cannot_match_sizes():
    phrases = sample_source(3, 1, 3, 441)
    sequences = [phrases[0], phrases[1], phrases[2, :14]]
    result = notegram.compute_entropy(sequences, labels=["long", "long", "short"])
    [row] = get_rows(result, "differences", order=1)
    assert (row["tokens_a"], row["tokens_b"], row["difference"]) == (441, 14, None)
    assert any("too few works" in finding for finding in result.findings)


def test_trend_is_fitted_at_one_size_over_numerically_ordered_groups():
    rng = np.random.default_rng(4)
    transitions, years = draw_transitions(rng, 1), [5, 10, 50, 100]
    sequences, labels = [], []
    for year, work_count in zip([*years, None, 7], [90, 60, 120, 70, 40, 2], strict=True):
        weight = 0.3 + 0.006 * (year or 0)
        sequences += list(
            sample_phrases(rng, weight * transitions + (1 - weight) / 12, work_count, 50)
        )
        labels += [year] * work_count
    result = notegram.compute_entropy(sequences, labels=labels, max_order=2)
    groups = [row["group"] for row in get_rows(result, "entropy", order=0)]
    assert groups == ["5", "7", "10", "50", "100", "(none)"]
    for trend in get_rows(result, "trend", order=1):
        rows = get_rows(result, "matched", order=1, measure=trend["measure"])
        assert [(row["group"], row["size"]) for row in rows] == [
            (str(y), trend["size"]) for y in years
        ]
        expected = stats.linregress(years, [row["benefit"] for row in rows]).slope
        assert (trend["slope"], trend["groups"]) == (pytest.approx(expected), 4)
        assert trend["slope_low"] > 0
    assert any("the cross-work benefit rises with label" in text for text in result.findings)
    assert result.plot("trend").axes[0].lines[0].get_xdata().tolist() == years


@pytest.mark.parametrize(
    "labels", [[1, 1, 1], [1.5, None, None], [1, 2, 3], [-1.0, float("inf"), None], ["a"] * 3]
)
def test_findings_claim_nothing_for_groups_that_cannot_be_compared(labels):
    result = notegram.compute_entropy([[1, 2, 1, 3], [1], [2, 2]], labels=labels, max_order=2)
    assert not any(row["slope"] for row in result.tables.get("trend", pa.table({})).to_pylist())
    assert not any("clear" in finding for finding in result.findings)
    assert any("too few works" in finding for finding in result.findings)


def test_fit_trend_has_least_squares_interval_when_sampling_error_is_negligible():
    x, y = np.arange(6.0), np.array([1.0, 4, 2, 8, 5, 7])
    expected = stats.linregress(x, y)
    margin = stats.t.ppf(0.975, 4) * expected.stderr
    assert fit_trend(x, y, np.zeros(6)) == pytest.approx((expected.slope, margin))


def test_differences_pair_largest_groups_and_compare_others_with_the_largest(monkeypatch):
    monkeypatch.setattr(benefit_tables, "MAX_PAIRED_GROUPS", 3)
    labels = list("a" * 2 + "b" * 5 + "c" * 6 + "d" * 4 + "e" * 3)
    result = notegram.compute_entropy(sample_source(5, 1, 20).tolist(), labels=labels, max_order=1)
    pairs = [row["group_a"] + row["group_b"] for row in get_rows(result, "differences")]
    assert pairs == ["ac", "bc", "bd", "cd", "ce"]
