"""Random samples of whole works that give groups about equal numbers of tokens.

The benefit depends on the number of tokens that a measure counts. For the cross-work measure that
differs by order, so each measure and order has its own sizes and samples.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from notegram.algorithms import strata
from notegram.algorithms.benefit import MIN_WORK_COUNT
from notegram.array_types import BoolArray, IntArray
from notegram.execution.executor import Dataset

_INT_LIST = pa.list_(pa.int64())
WORK_SIZE_SCHEMA = pa.schema({"group": pa.int64(), "sample_key": pa.int64(), "tokens": _INT_LIST})
"""One row per work; `tokens` is a flattened matrix of shape (measures, orders)."""
_GROUP_VALUES_SCHEMA = pa.schema({"group": pa.int64(), "values": _INT_LIST})
_UNUSED_SIZE = np.iinfo(np.int64).max


@dataclass(frozen=True)
class MatchedSamples:
    """For each measure, order and group, one nested sample of works per tier."""

    sizes: IntArray
    """Shape (measures, orders, tiers): the ascending target sizes, in tokens."""
    tier_counts: IntArray
    """Shape (measures, orders, groups): how many of the `sizes` each group reaches."""
    max_sample_keys: IntArray
    """Shape (measures, orders, groups, tiers): a sample is the works with keys up to this."""
    work_counts: IntArray
    """Shape (measures, orders, groups, tiers): the works that have tokens in each sample."""

    @classmethod
    def from_single_group(cls, max_order: int) -> Self:
        """Return the empty set of samples of an analysis with nothing to compare."""
        shape = len(strata.MEASURES), max_order + 1
        no_samples = np.zeros((*shape, 1, 0), np.int64)
        return cls(no_samples[:, :, 0], np.zeros((*shape, 1), np.int64), no_samples, no_samples)

    @classmethod
    def from_works(cls, works: Dataset, trend_groups: BoolArray | None = None) -> Self:
        """Draw the samples of at least two groups.

        Args:
            works: Rows of `WORK_SIZE_SCHEMA`, with every group index from 0.
            trend_groups: If given, there is one size, which is chosen for the groups marked here.
        """
        with works.cache_rows() as cached:
            token_totals, work_totals = _collect_group_values(cached, _sum_group)
            size_lists = [
                choose_tier_sizes(tokens[tokens > 0])
                if trend_groups is None
                else choose_common_size(tokens[trend_groups], work_counts[trend_groups])
                for tokens, work_counts in zip(token_totals, work_totals, strict=True)
            ]
            sizes = np.full((len(size_lists), max(1, *map(len, size_lists))), _UNUSED_SIZE)
            for row, size_list in zip(sizes, size_lists, strict=True):
                row[: len(size_list)] = size_list
            samples = _collect_group_values(cached, partial(_sample_group, sizes))
        tier_counts = (token_totals[:, :, None] >= sizes[:, None]).sum(axis=2)
        keys, work_counts = samples.reshape(2, *sizes.shape, -1).swapaxes(2, 3)
        arrays = sizes, tier_counts, keys, work_counts
        return cls(*(array.reshape(len(strata.MEASURES), -1, *array.shape[1:]) for array in arrays))

    def get_tiers(self, groups: IntArray, sample_keys: IntArray) -> IntArray:
        """Return the tiers of works with `groups` and `sample_keys`: (measures, orders, works)."""
        tiers = (sample_keys[:, None] > self.max_sample_keys[:, :, groups]).sum(axis=-1)
        return np.where(tiers < self.tier_counts[:, :, groups], tiers, strata.FULL_TIER)


def choose_tier_sizes(token_counts: IntArray) -> list[int]:
    """Return the ascending sizes at which groups of `token_counts` are compared in pairs.

    A pair uses the largest size that both reach. One size serves all groups within a factor of
    two, which keeps the total cost linear.

    >>> choose_tier_sizes(np.array([900, 100, 150, 5000]))
    [100, 900]
    """
    sizes: list[int] = []
    for size in sorted(token_counts.tolist())[:-1]:
        if not sizes or size >= 2 * sizes[-1]:
            sizes.append(size)
    return sizes


def choose_common_size(token_counts: IntArray, work_counts: IntArray) -> list[int]:
    """Return, in a list, the size at which the most groups have enough works for an interval.

    The list is empty if no group has tokens. If no size gives two groups an interval, it has the
    size of the smallest group.

    >>> choose_common_size(np.array([50, 900, 1000, 5000]), np.array([1, 18, 20, 100]))
    [900]
    """
    sizes = np.unique(token_counts[token_counts > 0])
    has_enough_works = sizes[:, None] * work_counts >= MIN_WORK_COUNT * token_counts
    group_counts = ((sizes[:, None] <= token_counts) & has_enough_works).sum(axis=1)
    if group_counts.max(initial=0) < 2:
        return sizes[:1].tolist()
    return sizes[group_counts == group_counts.max()][-1:].tolist()


def _collect_group_values(
    works: Dataset, function: Callable[[IntArray, IntArray], IntArray]
) -> IntArray:
    """Return `function` of each group's sample keys and tokens, in shape (2, values, groups)."""

    def reduce_group(rows: pa.Table) -> pa.Table:
        tokens = pc.list_flatten(rows["tokens"]).to_numpy().reshape(len(rows), -1)
        values = function(rows["sample_key"].to_numpy(), tokens).ravel()
        return pa.table([rows["group"][:1], [values]], schema=_GROUP_VALUES_SCHEMA)

    table = works.map_groups(["group"], reduce_group, _GROUP_VALUES_SCHEMA).collect_table()
    values = pc.list_flatten(table.sort_by("group")["values"]).to_numpy()
    return values.reshape(len(table), 2, -1).transpose(1, 2, 0)


def _sum_group(sample_keys: IntArray, tokens: IntArray) -> IntArray:
    return np.array([tokens.sum(axis=0), np.count_nonzero(tokens, axis=0)])


def _sample_group(sizes: IntArray, sample_keys: IntArray, tokens: IntArray) -> IntArray:
    """Take works by ascending key until their tokens are nearest each size.

    Works with equal keys are taken together, and the first key is always taken.

    Args:
        sizes: Shape (columns, tiers).
        sample_keys: Shape (works,).
        tokens: Shape (works, columns).

    Returns:
        Shape (2, columns, tiers): the last key and the work count of each sample.
    """
    keys, key_indices = np.unique(sample_keys, return_inverse=True)
    samples = np.empty((2, *sizes.shape), np.int64)
    for column, work_tokens in enumerate(tokens.T):
        key_tokens = np.bincount(key_indices, work_tokens)
        midpoints = key_tokens.cumsum() - key_tokens / 2
        last = np.maximum(np.searchsorted(midpoints, sizes[column], side="right") - 1, 0)
        samples[0, column] = keys[last]
        samples[1, column] = np.bincount(key_indices, work_tokens > 0).cumsum()[last]
    return samples
