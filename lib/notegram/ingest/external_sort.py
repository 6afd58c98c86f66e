"""Sorts a table that does not fit in memory, through temporary files."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

_BUCKET_BYTES = 16 * 2**20
_KEY_SAMPLES_PER_BATCH = 64


class ExternalSorter:
    """A distribution sort: rows are spilled, split into key ranges, and sorted range by range.

    Args:
        directory: An empty local directory for the temporary files.
        key: The name of a string column without nulls.
    """

    def __init__(self, directory: Path, key: str) -> None:
        self._directory, self._key = directory, key
        self._run_paths: list[Path] = []
        self._key_samples: list[str] = []
        self._byte_count = 0

    def add_table(self, table: pa.Table) -> None:
        """Spill `table`, which must be non-empty and have the schema of the earlier ones."""
        table = table.sort_by(self._key)
        indices = np.linspace(0, len(table) - 1, _KEY_SAMPLES_PER_BATCH).astype(np.int64)
        self._key_samples += table[self._key].take(indices).to_pylist()
        self._byte_count += table.nbytes
        self._run_paths.append(self._directory / f"run-{len(self._run_paths)}")
        with pa.ipc.new_stream(str(self._run_paths[-1]), table.schema) as writer:
            writer.write_table(table)

    def iterate_sorted(self) -> Iterator[pa.Table]:
        """Yield all rows in key order. Equal keys are in one table, in insertion order."""
        for path in self._write_buckets():
            if len(table := _read_and_delete(path)):
                yield table.sort_by(self._key)

    def _write_buckets(self) -> list[Path]:
        if len(self._run_paths) < 2:
            return self._run_paths
        step = max(1, len(self._key_samples) * _BUCKET_BYTES // self._byte_count)
        boundaries = np.array(sorted(self._key_samples)[step::step], object)
        paths = [self._directory / f"bucket-{index}" for index in range(len(boundaries) + 1)]
        with ExitStack() as stack:
            writers: list[pa.ipc.RecordBatchStreamWriter] = []
            for run in map(_read_and_delete, self._run_paths):
                writers = writers or [
                    stack.enter_context(pa.ipc.new_stream(str(path), run.schema)) for path in paths
                ]
                offsets = [0, *run[self._key].to_numpy().searchsorted(boundaries), len(run)]
                for writer, (start, end) in zip(writers, pairwise(offsets), strict=True):
                    writer.write_table(run[start:end])
        return paths


def _read_and_delete(path: Path) -> pa.Table:
    with pa.OSFile(str(path)) as file:
        table = pa.ipc.open_stream(file).read_all()
    path.unlink()
    return table
