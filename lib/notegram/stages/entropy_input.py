"""From one chunk's encoded works to the rows that the entropy analysis samples and counts."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from notegram.algorithms import strata
from notegram.algorithms.first_occurrences import count_first_occurrences, find_first_orders
from notegram.algorithms.ngrams import Octave
from notegram.array_types import IntArray
from notegram.music.encoding import EncodedSequences
from notegram.stages.matched_samples import WORK_SIZE_SCHEMA, MatchedSamples
from notegram.stages.ngram_counts import CROSS_WORK_MELODY_SCHEMA


@dataclass(frozen=True)
class EntropyInput:
    """Its methods take a chunk's selected `works`, and their `encoded` sequences."""

    group_names: list[str]
    max_order: int
    octave: Octave | None

    def tabulate_sizes(self, works: pa.Table, encoded: EncodedSequences) -> pa.Table:
        """Return each work's token count for each measure and order, in `WORK_SIZE_SCHEMA`."""
        shape = len(works), self.max_order + 1
        first_orders = self._find_first_orders(works, encoded)
        tokens = np.hstack(
            [
                np.broadcast_to(works["tokens"].to_numpy()[:, None], shape),
                count_first_occurrences(first_orders, encoded.work_indices, encoded.offsets, shape),
            ]
        )
        columns = [self._get_groups(works), works["sample_key"], _convert_rows_to_lists(tokens)]
        return pa.table(columns, WORK_SIZE_SCHEMA.names)

    def tabulate_melodies(
        self, samples: MatchedSamples, works: pa.Table, encoded: EncodedSequences
    ) -> pa.Table:
        """Return the sequences with their tiers in `samples`, in `CROSS_WORK_MELODY_SCHEMA`."""
        groups, sample_keys = self._get_groups(works), works["sample_key"].to_numpy()
        tiers, blocks = samples.get_tiers(groups, sample_keys), sample_keys % strata.BLOCK_COUNT
        columns = [
            strata.pack_strata(groups, tiers[strata.PAPER, 0], blocks)[encoded.work_indices],
            pa.ListArray.from_arrays(encoded.offsets, encoded.symbols),
            pa.ListArray.from_arrays(encoded.offsets, self._find_first_orders(works, encoded)),
            _convert_rows_to_lists(tiers[strata.CROSS_WORK].T[encoded.work_indices]),
        ]
        return pa.table(columns, CROSS_WORK_MELODY_SCHEMA.names)

    def _get_groups(self, works: pa.Table) -> IntArray:
        return pc.index_in(works["group"], pa.array(self.group_names)).to_numpy()

    def _find_first_orders(self, works: pa.Table, encoded: EncodedSequences) -> NDArray[np.int8]:
        return find_first_orders(
            encoded.symbols,
            encoded.offsets,
            encoded.work_indices,
            works["is_representative"].to_numpy(),
            self.max_order,
            self.octave,
        )


def _convert_rows_to_lists(matrix: IntArray) -> pa.Array:
    return pa.ListArray.from_arrays(np.arange(len(matrix) + 1) * matrix.shape[1], matrix.ravel())
