"""Near-duplicate detection, compared with the whole ingest and with a tenth of the works."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench import synthetic_archive
from bench.timing import Measurement, measure_interleaved, measure_seconds
from notegram.algorithms import minhash
from notegram.commands.ingest import ingest
from notegram.corpus import near_duplicates
from notegram.corpus.manifest import Corpus
from notegram.corpus.signature_spool import SignatureSpool
from notegram.session import Engine

SCORE_COUNT = 2500
WORK_COUNT = 250_000
_COPY_COUNT = 10_000


def run_benchmarks() -> Iterator[Measurement]:
    with TemporaryDirectory() as directory, Engine() as engine:
        archive = synthetic_archive.write_archive(Path(directory, "mxl.tar.gz"), SCORE_COUNT)
        ingest_seconds = measure_seconds(
            partial(ingest, engine, [str(archive)], f"{directory}/corpus"), 1
        )
        seconds = measure_seconds(partial(_detect_duplicates, Corpus.open(f"{directory}/corpus")))
    input_name = f"{SCORE_COUNT:,} synthetic scores"
    yield Measurement("Near-duplicates", input_name, seconds, "all of ingest", ingest_seconds, 5)

    runs = [_prepare_grouping(WORK_COUNT // divisor, _COPY_COUNT // divisor) for divisor in (1, 10)]
    seconds, tenth_seconds = measure_interleaved(runs, 3)
    input_name = f"{WORK_COUNT:,} synthetic works, {_COPY_COUNT:,} of them copies of one"
    yield Measurement("Near-duplicates", input_name, seconds, "a tenth", tenth_seconds, 1 / 12)


def _detect_duplicates(corpus: Corpus) -> None:
    """Compute the signatures and the groups, including the time to read the notes."""
    signatures = [
        near_duplicates.tabulate_signatures(
            corpus.read_table("works", index),
            corpus.read_table("events", index, near_duplicates.EVENT_COLUMNS),
        )
        for index in range(len(corpus.chunks))
    ]
    near_duplicates.find_duplicate_groups(signatures)


def _prepare_grouping(work_count: int, copy_count: int) -> Callable[[], None]:
    """Return a function that signs and groups random melodies of 200 intervals."""
    rng = np.random.default_rng(0)
    intervals = rng.integers(-4, 5, (work_count, 200), np.int8)
    is_unchanged = rng.random((copy_count, 200)) > 0.02
    intervals[:copy_count] = np.where(is_unchanged, intervals[0], intervals[:copy_count])
    return partial(_group_melodies, intervals, rng.permutation(work_count))


def _group_melodies(intervals: np.ndarray, exact_keys: np.ndarray) -> None:
    spool = SignatureSpool(io.BytesIO())
    for chunk in np.split(intervals, len(intervals) // 250):
        work_indices = np.arange(len(chunk)).repeat(chunk.shape[1])
        hashes, starts = minhash.hash_ngrams(chunk.ravel().astype(np.int64), work_indices, 8)
        signatures, _ = minhash.compute_signatures(hashes, work_indices[starts], len(chunk))
        spool.append_signatures(signatures)
    is_comparable = np.ones((1, len(intervals)), np.bool_)
    minhash.group_similar_sets([spool], is_comparable, exact_keys, near_duplicates.MIN_SIMILARITY)
