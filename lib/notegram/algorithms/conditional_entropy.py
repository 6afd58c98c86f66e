"""From n-gram counts to the sums behind conditional entropy and its baselines.

Sums are fixed-point integers, so results do not depend on how the counts were partitioned.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from notegram.algorithms import ngrams, strata
from notegram.algorithms.hash_table import RowCounter, hash_rows
from notegram.algorithms.permutation_baseline import (
    UNITS_PER_BIT,
    ContextIndex,
    compute_replicate_bits,
    sample_permuted_bits,
)
from notegram.array_types import FloatArray, IntArray

START_INTERVAL = -1
"""The interval of a context with exactly one start symbol."""
NO_INTERVAL = -2

# The columns of a matrix of sums: the keys, the totals, then the bits of any sampled runs.
# REPLICATE indexes `strata.REPLICATE_BLOCKS`. In a row with an interval, the bits are unweighted
# sums of the contexts' entropies.
GROUP, MEASURE, ORDER, TIER, REPLICATE, INTERVAL = range(6)
CONTEXTS, TOKENS, OBSERVED, EXPECTED = range(6, 10)
SAMPLED = slice(10, None)

# One more replicate, which is discarded, makes their number a multiple of the SIMD width.
_BLOCK_WEIGHTS = np.vstack([strata.REPLICATE_BLOCKS, np.zeros(strata.BLOCK_COUNT)]).T.copy()


@dataclass(frozen=True)
class SumOptions:
    """Which sums to compute."""

    run_count: int = 10
    seed: int = 0
    max_interval: int | None = None
    """None if the symbols are not pitches."""
    tier_counts: IntArray | None = None
    """Shape (measures, orders, groups): how many size-matched samples each group has."""


class Sums(NamedTuple):
    """Two matrices of sums, each with one row per key."""

    paper: IntArray
    """The paper's sums over whole groups: with sampled runs, and by interval."""
    replicates: IntArray
    """For every measure, tier and replicate, without sampled runs or `CONTEXTS`."""


class ContextTable:
    """The n-gram counts of one order, sorted by group, parent, context and target."""

    def __init__(self, ngram_counts: FloatArray) -> None:
        groups, _, blocks = strata.unpack_strata(ngram_counts[:, 0])
        self.order = ngrams.get_order(ngram_counts)
        parent_rows = np.column_stack([groups, ngrams.get_parent_contexts(ngram_counts)])
        parents = RowCounter(parent_rows.shape[1]).add(parent_rows)
        first_symbols = _rank_symbols(ngram_counts[:, 1]) if self.order else np.zeros_like(parents)
        targets = _rank_symbols(ngram_counts[:, -2])
        context_keys = parents * (first_symbols.max() + 1) + first_symbols
        ngram_keys = context_keys * (targets.max() + 1) + targets
        sort_order = np.argsort(ngram_keys)
        row_offsets = _find_run_offsets(ngram_keys[sort_order])
        ngram_rows = sort_order[row_offsets[:-1]]
        ngram_offsets = _find_run_offsets(context_keys[ngram_rows])
        context_rows = ngram_rows[ngram_offsets[:-1]]

        self.index = ContextIndex(
            _find_run_offsets(parents[context_rows]),
            ngram_offsets,
            row_offsets,
            _rank_within_parents(parents[ngram_rows], targets[ngram_rows]),
            blocks[sort_order],
            ngram_counts[sort_order, -1],
        )
        self.groups = groups[context_rows]
        self._first_ngrams = ngram_counts.take(context_rows, axis=0)

    def derive_parent_seeds(self, seed: int, run_count: int) -> NDArray[np.uint64]:
        """Hash each parent's symbols, so its permutations are the same in any group or task."""
        parents = ngrams.get_parent_contexts(self._first_ngrams[self.index.context_offsets[:-1]])
        keys = np.column_stack([np.full((len(parents), 2), float(seed)), parents])
        seeds = np.empty((run_count, len(parents)), np.uint64)
        for run in range(run_count):
            keys[:, 1] = run
            seeds[run] = hash_rows(keys)
        return seeds

    def get_intervals(self, max_interval: int) -> IntArray:
        """Return each context's absolute first interval, `START_INTERVAL` or `NO_INTERVAL`."""
        first, second = self._first_ngrams[:, 1], self._first_ngrams[:, 2]
        with np.errstate(invalid="ignore"):
            intervals = np.abs(second - first)
        has_one_start = (first == ngrams.START_SYMBOL) & (second != ngrams.START_SYMBOL)
        conditions = [intervals <= max_interval, has_one_start]
        return np.select(conditions, [intervals, START_INTERVAL], NO_INTERVAL).astype(np.int64)


def _rank_symbols(symbols: FloatArray) -> IntArray:
    counter = RowCounter(1)
    indices = counter.add(symbols[:, None])
    return counter.rows[:, 0].argsort().argsort()[indices]


def _rank_within_parents(parents: IntArray, targets: IntArray) -> IntArray:
    radix = targets.max() + 1
    pairs, ranks = np.unique(parents * radix + targets, return_inverse=True)
    return ranks - _find_run_offsets(pairs // radix)[parents]


def _find_run_offsets(values: IntArray) -> IntArray:
    return np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1], [True]]))


def compute_sums(ngram_counts: FloatArray, options: SumOptions) -> Sums:
    """Return the partial sums of one shard.

    Args:
        ngram_counts: Counts of one order, with all the child contexts of each parent in them.
        options: The sampled runs, intervals and tiers to include.
    """
    paper_sums, replicate_sums = [], []
    for measure, tier, sample_counts in _iterate_samples(ngram_counts, options):
        table = ContextTable(sample_counts)
        parent_groups = table.groups[table.index.context_offsets[:-1]]
        group_sums, context_values = compute_replicate_bits(
            table.index, parent_groups, _BLOCK_WEIGHTS
        )
        groups, replicates = group_sums[:, 0].nonzero()
        sums = np.zeros((len(groups), SAMPLED.start), np.int64)
        sums[:, MEASURE:CONTEXTS] = measure, table.order, tier, 0, NO_INTERVAL
        sums[:, GROUP], sums[:, REPLICATE] = groups, replicates
        sums[:, TOKENS:] = group_sums[groups, :, replicates]
        replicate_sums.append(sums)
        if (measure, tier) == (strata.PAPER, strata.FULL_TIER):
            paper_sums = _compute_paper_sums(table, context_values, options)
    return Sums(np.vstack(paper_sums), np.vstack(replicate_sums))


def _iterate_samples(
    ngram_counts: FloatArray, options: SumOptions
) -> Iterator[tuple[int, int, FloatArray]]:
    """Yield the measure, the tier and the counts of each non-empty sample."""
    measures, order = strata.get_measures(ngram_counts[:, 0]), ngrams.get_order(ngram_counts)
    for measure in strata.MEASURES:
        if not len(counts := ngram_counts.compress(measures == measure, axis=0)):
            continue
        yield measure, strata.FULL_TIER, counts
        if options.tier_counts is not None:
            groups, tiers, _ = strata.unpack_strata(counts[:, 0])
            tier_counts = options.tier_counts[measure, order, groups]
            for tier in range(tiers.min(), tier_counts.max()):
                if (is_in_sample := (tiers <= tier) & (tier < tier_counts)).any():
                    yield measure, tier, counts.compress(is_in_sample, axis=0)


def _compute_paper_sums(
    table: ContextTable, context_values: FloatArray, options: SumOptions
) -> list[IntArray]:
    """Return the rows of `Sums.paper`, given each context's tokens, observed and expected bits."""
    sizes = context_values[0].astype(np.int64)
    seeds = table.derive_parent_seeds(options.seed, options.run_count)
    bits = np.vstack([context_values[1:], sample_permuted_bits(table.index, sizes, seeds)])
    sums = [_sum_contexts(table, np.full(len(sizes), NO_INTERVAL), sizes, bits)]
    if options.max_interval and table.order >= 2:
        intervals = table.get_intervals(options.max_interval)
        interval_sums = _sum_contexts(table, intervals, sizes, bits / sizes)
        sums.append(interval_sums[interval_sums[:, INTERVAL] != NO_INTERVAL])
    return sums


def _sum_contexts(
    table: ContextTable, intervals: IntArray, sizes: IntArray, bits: FloatArray
) -> IntArray:
    """Sum `sizes` (contexts,) and `bits` (columns, contexts) by group and by `intervals`."""
    counter = RowCounter(2)
    rows = counter.add(np.column_stack([table.groups, intervals]).astype(np.float64))
    sums = np.zeros((OBSERVED + len(bits), len(counter)), np.int64)
    sums[MEASURE:REPLICATE].T[:] = strata.PAPER, table.order, strata.FULL_TIER
    sums[[GROUP, INTERVAL]], sums[CONTEXTS] = counter.rows.T, counter.counts
    units = np.rint(bits * UNITS_PER_BIT).astype(np.int64)
    for column, values in zip(sums[TOKENS:], [sizes, *units], strict=True):
        np.add.at(column, rows, values)
    return sums.T


def merge_sums(partial_sums: Sequence[Sums]) -> Sums:
    """Add the rows of `partial_sums` that have equal keys, and sort the result by key."""
    return Sums(*(_merge_rows(np.vstack(parts)) for parts in zip(*partial_sums, strict=True)))


def _merge_rows(sums: IntArray) -> IntArray:
    sums = sums[np.lexsort(sums[:, :CONTEXTS].T[::-1])]
    is_new_key = np.diff(sums[:, :CONTEXTS], axis=0, prepend=NO_INTERVAL - 1).any(axis=1)
    starts = np.flatnonzero(is_new_key)
    return np.hstack([sums[starts, :CONTEXTS], np.add.reduceat(sums[:, CONTEXTS:], starts)])
