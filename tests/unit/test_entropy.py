from collections import Counter
from itertools import compress
from statistics import fmean, stdev

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from notegram.algorithms import ngrams, strata
from notegram.algorithms.benefit import compute_mean_bits, estimate_benefits
from notegram.algorithms.conditional_entropy import (
    INTERVAL,
    OBSERVED,
    ORDER,
    REPLICATE,
    SAMPLED,
    TOKENS,
    SumOptions,
    compute_sums,
    merge_sums,
)
from notegram.algorithms.first_occurrences import count_first_occurrences, find_first_orders
from notegram.stages import interval_tables
from notegram.stages.benefit_tables import BenefitEstimates
from notegram.stages.matched_samples import MatchedSamples
from reference import entropy as reference

CHROMATIC = ngrams.Octave(60, 12)


def pack_melodies(tunes, blocks=None):
    blocks = np.arange(len(tunes)) % strata.BLOCK_COUNT if blocks is None else blocks
    offsets = np.cumsum([0, *map(len, tunes)])
    tune_strata = strata.pack_strata(0, strata.FULL_TIER, blocks)
    return ngrams.Melodies(np.concatenate([[], *tunes]), offsets, tune_strata)


def sum_tunes(tunes, max_order, octave=None, shard_count=1, blocks=None, **options):
    options = SumOptions(max_interval=12, **options)
    return merge_sums(
        [
            compute_sums(shard, options)
            for counts in ngrams.count_all_orders([pack_melodies(tunes, blocks)], max_order, octave)
            for _, shard in ngrams.partition_by_parent(counts, shard_count)
        ]
    )


def compute_order_table(tunes, max_order, octave=None, **options):
    sums = sum_tunes(tunes, max_order, octave, **options)
    values = estimate_benefits(sums.replicates, max_order, 0, octave is None)
    samples = MatchedSamples.from_single_group(max_order)
    estimates = BenefitEstimates.from_arrays(values[None], samples, np.array([len(tunes)]))
    return estimates.build_order_table(sums.paper, octave is None)


def generate_random_walks(seed, count=60, length=30):
    steps = np.random.default_rng(seed).choice([-7, -4, -2, -1, 0, 1, 2, 3, 5], (count, length))
    return (60 + steps.cumsum(axis=1) % 15).tolist()


def draw_tunes(pitches, max_count, max_length):
    tune = st.lists(st.sampled_from(pitches), min_size=1, max_size=max_length)
    return st.lists(tune, min_size=1, max_size=max_count)


def test_order_table_matches_reference_values_for_three_tunes():
    tunes = [[60, 62, 64, 62, 60], [60, 62, 60, 62, 64], [72, 74, 76, 72]]
    columns = compute_order_table(tunes, 2, CHROMATIC).to_pydict()
    assert columns["tokens"] == [14, 14, 14]
    assert columns["ce"] == pytest.approx([2.3788, 0.6864, 0.5714], abs=5e-5)
    assert columns["baseline_ce"][1:] == pytest.approx([2.3788, 0.6038], abs=5e-5)
    assert columns["sampled_ce"][1] == columns["ce"][0]


@given(draw_tunes([-3, 47, 59, 60, 62, 71, 72], 6, 12), st.integers(1, 11), st.booleans())
def test_count_all_orders_matches_reference(tunes, max_order, is_shifted):
    octave = CHROMATIC if is_shifted else None
    batches = [pack_melodies(tunes[:2]), pack_melodies(tunes[2:])]
    actual = Counter()
    for counts in ngrams.count_all_orders(batches, max_order, octave):
        for _, *ngram, count in counts.tolist():
            actual[tuple("*" if s == ngrams.START_SYMBOL else s for s in ngram)] += count
    assert actual == Counter(
        (*context, target)
        for order in range(max_order + 1)
        for context, targets in reference.collect_targets(tunes, order, octave).items()
        for target in targets
    )


@given(
    st.lists(
        st.tuples(draw_tunes([48, 59, 60, 62, 72], 3, 14), st.booleans()), min_size=1, max_size=4
    ),
    st.integers(1, 6),
    st.booleans(),
)
def test_cross_work_counts_match_reference(works, max_order, is_shifted):
    octave = CHROMATIC if is_shifted else None
    tunes_by_work, is_counted = zip(*works, strict=True)
    melodies = pack_melodies([tune for tunes in tunes_by_work for tune in tunes])
    symbols, offsets, *_ = melodies
    work_indices = np.repeat(np.arange(len(works)), list(map(len, tunes_by_work)))
    first_orders = find_first_orders(symbols, offsets, work_indices, is_counted, max_order, octave)
    tiers = np.add.outer(work_indices, np.arange(max_order + 1)).astype(np.int8)
    melodies = melodies._replace(cross_work=ngrams.CrossWorkTokens(first_orders, tiers))

    actual = Counter()
    for counts in ngrams.count_all_orders([melodies], max_order, octave):
        for stratum, *ngram, count in counts.tolist():
            if strata.get_measures(stratum) == strata.CROSS_WORK:
                ngram = ["*" if symbol == ngrams.START_SYMBOL else symbol for symbol in ngram]
                actual[strata.unpack_strata(stratum)[1], *ngram] += count
    expected, expected_sizes = Counter(), np.zeros((len(works), max_order + 1), int)
    for (work, order), _ in np.ndenumerate(expected_sizes):
        counted_works = [tunes_by_work[work]] if is_counted[work] else []
        targets = reference.collect_cross_work_targets(counted_works, order, octave)
        expected.update((work + order, *context, *targets[context]) for context in targets)
        expected_sizes[work, order] = len(targets)
    assert actual == expected
    sizes = count_first_occurrences(first_orders, work_indices, offsets, expected_sizes.shape)
    assert np.array_equal(sizes, expected_sizes)


def test_cross_work_counts_match_reference_when_long_work_is_flushed(monkeypatch):
    tunes = generate_random_walks(7, count=2, length=40_000)
    melodies = pack_melodies(tunes, blocks=[0, 0])
    first_orders = find_first_orders(*melodies[:2], np.arange(2), [True, True], 5)
    cross_work = ngrams.CrossWorkTokens(first_orders, np.zeros((2, 6), np.int8))
    monkeypatch.setattr(ngrams, "_MAX_BUFFERED_VALUES", 100)
    parts = ngrams.count_all_orders([melodies._replace(cross_work=cross_work)], 5)
    counts = ngrams.merge_counts(part for part in parts if ngrams.get_order(part) == 4)
    counts = counts[(strata.get_measures(counts[:, 0]) == strata.CROSS_WORK) & (counts[:, 1] > 0)]
    targets = reference.collect_cross_work_targets([[tune] for tune in tunes], 4)
    expected = Counter((*c, target) for c in targets if "*" not in c for target in targets[c])
    assert {tuple(ngram): count for _, *ngram, count in counts.tolist()} == expected


def test_partition_by_parent_spreads_first_order_and_keeps_groups_in_few_shards():
    group_sizes = np.array([5000, *[10] * 500])
    groups, symbols = np.divmod(np.arange(len(group_sizes) * 200), 200)
    keys, ones = strata.pack_strata(groups, 0, 0), np.ones(len(groups))
    first_order = np.column_stack([keys, symbols, ones, ones])
    assert (
        max(len(rows) for _, rows in ngrams.partition_by_parent(first_order, 20, group_sizes))
        <= 51 * 200
    )
    second_order = np.column_stack([keys, ones, symbols, ones, ones])
    shard_counts = Counter()
    for _, rows in ngrams.partition_by_parent(second_order, 20, group_sizes):
        shard_counts.update(set(strata.unpack_strata(rows[:, 0])[0]))
    assert list(shard_counts.values()) == [10, *[1] * 500]


def test_count_all_orders_keeps_counts_when_buffer_is_flushed(monkeypatch):
    tunes = generate_random_walks(0, count=2400)
    expected = sum_tunes(tunes, 3)
    monkeypatch.setattr(ngrams, "_MAX_BUFFERED_VALUES", 100)
    parts = list(ngrams.count_all_orders([pack_melodies(tunes[:32]), pack_melodies(tunes[32:])], 3))
    assert len(parts) > 4
    merged = [ngrams.merge_counts([c for c in parts if ngrams.get_order(c) == n]) for n in range(4)]
    actual = merge_sums([compute_sums(counts, SumOptions(max_interval=12)) for counts in merged])
    np.testing.assert_equal(actual, expected)


@given(draw_tunes([60, 62, 64], 3, 5), st.integers(1, 3))
def test_baseline_equals_mean_over_all_permutations(tunes, order):
    targets = reference.collect_targets(tunes, order)
    assume(max(len(tokens) for _, tokens in reference.iterate_parents(targets)) <= 7)
    row = compute_order_table(tunes, order).to_pylist()[order]
    assert row["contexts"] == len(targets)
    assert row["ce"] == pytest.approx(reference.compute_conditional_entropy(targets), abs=1e-7)
    expected = reference.compute_weighted_mean(targets, reference.enumerate_baselines(targets))
    assert row["baseline_ce"] == pytest.approx(expected, abs=1e-7)


def test_baseline_equals_untruncated_hypergeometric_mean_for_large_counts():
    tunes = [np.random.default_rng(1).choice(3, 30_000, p=[0.7, 0.29, 0.01]).tolist()]
    targets = reference.collect_targets(tunes, 2)
    baselines = reference.compute_hypergeometric_baselines(targets)
    expected = reference.compute_weighted_mean(targets, baselines)
    actual = compute_order_table(tunes, 2)["baseline_ce"][2].as_py()
    assert actual == pytest.approx(expected, abs=1e-9)


def test_replicate_sums_match_reference_on_each_half():
    rng = np.random.default_rng(8)
    tunes = rng.choice(4, (32, 25), p=[0.6, 0.25, 0.1, 0.05]).tolist()
    rows = sum_tunes(tunes, 2, run_count=0).replicates
    rows = rows[rows[:, ORDER] == 2]
    assert len(rows) == strata.REPLICATE_COUNT
    for row in rows[::5]:
        is_included = np.tile(strata.REPLICATE_BLOCKS[row[REPLICATE]], 2)
        targets = reference.collect_targets(compress(tunes, is_included), 2)
        baselines = reference.compute_hypergeometric_baselines(targets)
        expected = (
            reference.compute_conditional_entropy(targets),
            reference.compute_weighted_mean(targets, baselines),
        )
        assert compute_mean_bits(row[OBSERVED:], row[TOKENS]) == pytest.approx(expected, abs=1e-8)


def test_replicate_with_one_target_has_exactly_zero_bits():
    for length in [*range(2, 40), 5000]:
        rows = sum_tunes([[60] * length, [60, 60, 62]], 1, run_count=0).replicates
        rows = rows[strata.REPLICATE_BLOCKS[rows[:, REPLICATE], 1] == 0]
        assert len(rows) and not rows[:, OBSERVED:].any()


def test_sampled_runs_match_mean_and_spread_of_token_permutations():
    tunes, run_count, rng = generate_random_walks(2, count=20), 600, np.random.default_rng(0)
    targets = reference.collect_targets(tunes, 2)

    def sample_entropy():
        permuted = {}
        for contexts, parent_targets in reference.iterate_parents(targets):
            tokens = iter(rng.permutation(parent_targets).tolist())
            permuted |= {context: [next(tokens) for _ in targets[context]] for context in contexts}
        return reference.compute_conditional_entropy(permuted)

    expected_sd = stdev(sample_entropy() for _ in range(run_count))
    row = compute_order_table(tunes, 2, run_count=run_count).to_pylist()[2]
    tolerance = 4 * expected_sd / run_count**0.5
    assert row["sampled_ce"] == pytest.approx(row["baseline_ce"], abs=tolerance)
    assert row["sampled_sd"] == pytest.approx(expected_sd, rel=0.15)


def test_sums_depend_on_seed_but_not_on_shard_count_or_input_order():
    tunes = generate_random_walks(3)
    blocks = np.arange(len(tunes)) % strata.BLOCK_COUNT
    sums = sum_tunes(tunes, 4, CHROMATIC)
    np.testing.assert_equal(sums, sum_tunes(tunes[::-1], 4, CHROMATIC, 7, blocks[::-1]))
    assert not np.array_equal(sums.paper, sum_tunes(tunes, 4, CHROMATIC, seed=1).paper)


def test_interval_table_has_unweighted_means_over_contexts():
    tunes = generate_random_walks(4, count=12, length=15)
    targets = reference.collect_targets(tunes, 3, CHROMATIC)
    baselines, contexts_by_interval = reference.compute_hypergeometric_baselines(targets), {}
    for context in targets:
        if context.count("*") == 1:
            contexts_by_interval.setdefault("*", []).append(context)
        elif "*" not in context and (interval := abs(context[0] - context[1])) <= 12:
            contexts_by_interval.setdefault(str(interval), []).append(context)
    table = interval_tables.build_interval_table(sum_tunes(tunes, 3, CHROMATIC).paper)
    rows = [row for row in table.to_pylist() if row["order"] == 3]
    assert {row["interval"] for row in rows} == set(contexts_by_interval)
    for row in rows:
        contexts = contexts_by_interval[row["interval"]]
        assert row["tokens"] == sum(len(targets[context]) for context in contexts)
        ce = fmean(reference.compute_entropy(targets[context]) for context in contexts)
        assert row["ce"] == pytest.approx(ce, abs=1e-7)
        assert row["baseline_ce"] == pytest.approx(fmean(map(baselines.get, contexts)), abs=1e-7)


def test_correlation_table_matches_scipy():
    sums = sum_tunes(generate_random_walks(5), 2, CHROMATIC).paper
    rows = interval_tables.build_interval_table(sums).to_pylist()
    rows = [row for row in rows if row["interval"] != "*"]
    expected = stats.pearsonr([int(r["interval"]) for r in rows], [r["benefit_bits"] for r in rows])
    (correlation,) = interval_tables.build_correlation_table(sums).to_pylist()
    assert (correlation["r"], correlation["p"]) == pytest.approx(tuple(expected))
    assert correlation["df"] == len(rows) - 2


def test_t_test_table_matches_scipy():
    sums = sum_tunes(generate_random_walks(5), 2, CHROMATIC).paper
    benefits = {
        row[INTERVAL]: 100 * (1 - row[OBSERVED] / row[SAMPLED])
        for row in sums
        if row[INTERVAL] >= 0
    }
    rows = interval_tables.build_t_test_table(sums).to_pylist()
    assert len(rows) == len(benefits) * (len(benefits) - 1) // 2
    for row in rows:
        t, p = stats.ttest_ind(benefits[row["interval_a"]], benefits[row["interval_b"]])
        assert (row["t"], row["p"]) == pytest.approx((t, p))
        direction = "higher" if t > 0 else "lower"
        assert row["verdict"] == (direction if p * len(rows) < 0.05 else "not significant")


def sample_second_order_tunes(rng, probabilities, work_count, length):
    tunes = np.zeros((work_count, length + 2), int)
    for index in range(2, length + 2):
        thresholds = probabilities[tunes[:, index - 2], tunes[:, index - 1]].cumsum(axis=1)
        tunes[:, index] = (rng.random((work_count, 1)) > thresholds[:, :-1]).sum(axis=1)
    return tunes[:, 2:]


def test_confidence_interval_covers_mean_of_independent_corpora():
    rng, work_count = np.random.default_rng(6), 150
    probabilities = rng.dirichlet(np.full(5, 1.5), (5, 5))
    trials = []
    for _ in range(200):
        blocks = rng.integers(strata.BLOCK_COUNT, size=work_count)
        tunes = sample_second_order_tunes(rng, probabilities, work_count, length=40)
        trials.append(compute_order_table(tunes, 4, blocks=blocks, run_count=0).to_pylist())
    for order in (2, 4):
        rows = [trial[order] for trial in trials]
        benefits = [row["benefit_pct"] for row in rows]
        mean = fmean(benefits)
        assert fmean(row["benefit_low"] <= mean <= row["benefit_high"] for row in rows) >= 0.9
        assert fmean(row["benefit_se"] for row in rows) <= 1.5 * stdev(benefits)
        assert mean > 5 if order == 2 else abs(mean) < 0.1


def test_order_table_has_nulls_when_baseline_is_zero_and_works_are_few():
    columns = compute_order_table([[60] * 9] * 3, 2, CHROMATIC, run_count=1).to_pydict()
    assert columns["ce"] == [0, 0, 0]
    for name in ("benefit_pct", "benefit_low", "sampled_sd"):
        assert columns[name] == [None] * 3
