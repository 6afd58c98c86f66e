"""Disjoint subsets of a corpus that are counted separately, so one pass serves many samples.

A work's stratum combines its *group* (`--by`), its *tier* (the smallest size-matched sample of the
group that contains it) and its *block* (a random 16th of the works, from the sample key). The
cross-work measure counts fewer tokens, in samples of its own, so its counts have separate strata.
"""

import numpy as np
from numpy.typing import ArrayLike

from notegram.array_types import IntArray

MEASURES = PAPER, CROSS_WORK = range(2)
BLOCK_COUNT = 16
TIER_COUNT = 64
FULL_TIER = TIER_COUNT - 1
"""The tier of the whole group."""

_CROSS_WORK_OFFSET = 1 << 40

SPLIT_COUNT = BLOCK_COUNT - 1
_SPLITS = np.bitwise_count(np.arange(1, BLOCK_COUNT)[:, None] & np.arange(BLOCK_COUNT)) % 2
REPLICATE_BLOCKS = np.vstack([np.ones(BLOCK_COUNT), _SPLITS, 1 - _SPLITS])
"""Shape (replicates, blocks): all blocks, one half of each split, then the complementary halves.

The splits are the rows of a Hadamard matrix, so their differences are uncorrelated.
"""
REPLICATE_COUNT = len(REPLICATE_BLOCKS)


def pack_strata(groups: ArrayLike, tiers: ArrayLike, blocks: ArrayLike) -> IntArray:
    """Combine the indices `groups`, `tiers` and `blocks` into one integer per work."""
    group_tiers = np.asarray(groups, np.int64) * TIER_COUNT + np.asarray(tiers, np.int64)
    return group_tiers * BLOCK_COUNT + np.asarray(blocks, np.int64)


def unpack_strata(strata: ArrayLike) -> tuple[IntArray, IntArray, IntArray]:
    """Return the groups, tiers and blocks of `strata`."""
    # The counts are powers of two, and masks are several times as fast as remainders.
    keys = np.asarray(strata, np.int64) & (_CROSS_WORK_OFFSET - 1)
    group_tiers = keys // BLOCK_COUNT
    return group_tiers // TIER_COUNT, group_tiers & (TIER_COUNT - 1), keys & (BLOCK_COUNT - 1)


def get_measures(strata: ArrayLike) -> IntArray:
    """Return `PAPER` or `CROSS_WORK` for each of `strata`."""
    return np.asarray(strata, np.int64) // _CROSS_WORK_OFFSET


def derive_cross_work_strata(strata: ArrayLike, tiers: ArrayLike) -> IntArray:
    """Return the cross-work strata with `tiers`, and with the groups and blocks of `strata`."""
    groups, _, blocks = unpack_strata(strata)
    return pack_strata(groups, tiers, blocks) + _CROSS_WORK_OFFSET
