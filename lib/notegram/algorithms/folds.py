"""Assignment of works to cross-validation folds."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from notegram.array_types import IntArray


@dataclass(frozen=True)
class Folds:
    """Each fold is a range of sample keys, so works with the same notes share a fold."""

    boundaries: IntArray
    """The smallest key of each fold except the first."""

    @classmethod
    def from_sample_keys(cls, sample_keys: IntArray, max_fold_count: int) -> Self:
        """Divide the distinct `sample_keys` equally among at most `max_fold_count` non-empty folds.

        >>> keys = np.array([7, -3, 7, 5])
        >>> Folds.from_sample_keys(keys, 10).get_indices(keys).tolist()
        [2, 0, 2, 1]
        """
        distinct_keys = np.unique(sample_keys)
        keys_by_fold = np.array_split(distinct_keys, min(max_fold_count, len(distinct_keys)))
        return cls(np.array([keys[0] for keys in keys_by_fold[1:]], np.int64))

    @classmethod
    def from_equal_ranges(cls, fold_count: int) -> Self:
        """Divide the 64-bit integers into `fold_count` equal ranges, without reading any key."""
        boundaries = [2**64 * index // fold_count - 2**63 for index in range(1, fold_count)]
        return cls(np.array(boundaries, np.int64))

    def __len__(self) -> int:
        return len(self.boundaries) + 1

    def get_indices(self, sample_keys: IntArray) -> IntArray:
        """Return the zero-based fold of each of `sample_keys`."""
        return np.searchsorted(self.boundaries, sample_keys, side="right")
