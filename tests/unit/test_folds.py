import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from notegram.algorithms.folds import Folds


@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=40), st.integers(2, 12))
def test_from_sample_keys_balances_distinct_keys(keys, max_fold_count):
    folds = Folds.from_sample_keys(np.array(keys * 2), max_fold_count)
    sizes = np.bincount(folds.get_indices(np.unique(keys)))
    assert len(sizes) == len(folds) == min(max_fold_count, len(set(keys)))
    assert sizes.max() - sizes.min() <= 1


def test_from_equal_ranges_balances_random_keys():
    keys = np.random.default_rng(0).integers(-(2**63), 2**63 - 1, 70_000)
    sizes = np.bincount(Folds.from_equal_ranges(7).get_indices(keys))
    assert sizes == pytest.approx([10_000] * 7, rel=0.04)
