"""N-gram counts and their baselines at 50 million notes, compared with SQL engines and NumPy."""

import multiprocessing
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pyarrow as pa
lazy from pyspark.sql import SparkSession

from bench import synthetic
from bench.timing import Measurement, measure_seconds
from notegram import config
from notegram.algorithms import ngrams, strata
from notegram.algorithms.conditional_entropy import SumOptions, compute_sums
from notegram.array_types import FloatArray
from notegram.commands import melodies
from notegram.corpus.manifest import Corpus
from notegram.corpus.selection import Selection
from notegram.execution.executor import Executor
from notegram.execution.spark import SparkExecutor
from notegram.music.encoding import EncodedSequences
from notegram.session import Engine
from notegram.stages.ngram_counts import MELODY_SCHEMA, count_shards, unpack_shards

NOTE_COUNTS = (5_000_000, 50_000_000)
RUN_COUNT = 10
SHARD_COUNT = 32
# The SQL engines window and group once, and derive the lower orders from the grouped rows.
_SQL = """
with line as (
    select work_id, segment, note, midi - tonic as pitch from events where melody and mode = 'major'
), lagged as (
    select pitch, lag(pitch, 1) over w as a, lag(pitch, 2) over w as b,
        lag(pitch, 3) over w as c, lag(pitch, 4) over w as d
    from line window w as (partition by work_id, segment order by note)
), longest as (
    select *, coalesce(12 * floor((a - 60) / 12), 0) as shift, count(*) as n
    from lagged group by pitch, a, b, c, d
), shifted as (
    select pitch, pitch - shift as t, a - shift as a, b - shift as b, c - shift as c,
        d - shift as d, n
    from longest
), counts as (
    select sum(n) as n from shifted
    group by grouping sets ((pitch), (a, t), (b, a, t), (c, b, a, t), (d, c, b, a, t))
)
select count(*), sum(n) from counts
"""


def run_benchmarks() -> Iterator[Measurement]:
    with Engine() as engine:
        for note_count in NOTE_COUNTS:
            with TemporaryDirectory() as directory:
                corpus = synthetic.write_melodies(Path(directory) / "corpus", note_count)
                executor = SparkExecutor(engine.spark)
                yield from _compare_peers(executor, corpus, directory, note_count)


def _compare_peers(
    executor: Executor, corpus: Corpus, directory: str, note_count: int
) -> Iterator[Measurement]:
    label, has_target = (
        f"{note_count / 1e6:.0f} million synthetic notes",
        note_count == NOTE_COUNTS[-1],
    )
    count = partial(_count_with_notegram, executor, corpus, directory)
    counts_by_order = count()
    seconds = measure_seconds(count, 2)
    expected = (
        sum(map(len, counts_by_order)),
        sum(counts[:, -1].sum() for counts in counts_by_order),
    )
    peers = [("Spark SQL", _count_with_spark_sql, 4), ("DuckDB", _count_with_duckdb, 1 / 2)]
    for peer, count_with_peer, target in peers:
        # A separate process gives Spark SQL a JVM with the default options.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            peer_seconds, actual = process.submit(count_with_peer, f"{corpus.uri}/events").result()
        assert actual == expected, (peer, actual, expected)
        yield Measurement(
            "Counts, orders 0 to 4",
            label,
            seconds,
            peer,
            peer_seconds,
            target if has_target else None,
        )

    options = SumOptions(RUN_COUNT, max_interval=12)
    yield Measurement(
        f"Exact baseline and {RUN_COUNT} sampled runs",
        label,
        measure_seconds(lambda: [compute_sums(counts, options) for counts in counts_by_order]),
        "permuting in NumPy",
        measure_seconds(lambda: list(map(_sample_permuted_entropies, counts_by_order[2:])), 1),
        10 if has_target else None,
    )


def _count_with_notegram(executor: Executor, corpus: Corpus, directory: str) -> list[FloatArray]:
    """Select the works and return their n-gram counts, one matrix per order."""
    settings = config.Entropy()
    count_tokens = partial(melodies.count_melody_tokens, settings)
    selection = Selection.from_corpus(
        executor, corpus, settings, f"{directory}/works", count_tokens=count_tokens
    )
    encoding = melodies.create_encoding(settings, "score")
    sequences = melodies.map_encoded_chunks(selection, encoding, _tabulate_melodies, MELODY_SCHEMA)
    shards = count_shards(
        sequences, settings.max_order, ngrams.Octave(60, 12), SHARD_COUNT
    ).collect_table()
    shard_counts = sorted(map(np.copy, unpack_shards(shards)), key=ngrams.get_order)
    for counts in shard_counts:
        counts[:, 0] = 0  # the SQL engines do not count by stratum
    return [ngrams.merge_counts([*parts]) for _, parts in groupby(shard_counts, ngrams.get_order)]


def _tabulate_melodies(works: pa.Table, encoded: EncodedSequences) -> pa.Table:
    blocks = works["sample_key"].to_numpy()[encoded.work_indices] % strata.BLOCK_COUNT
    symbols = pa.ListArray.from_arrays(encoded.offsets, encoded.symbols)
    return pa.table({"stratum": blocks, "symbols": symbols})


def _count_with_spark_sql(events_directory: str) -> tuple[float, tuple[int, int]]:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    options = {"spark.ui.enabled": False, "spark.driver.memory": "6g"}
    options["spark.sql.shuffle.partitions"] = 8 * (os.cpu_count() or 1)
    spark = SparkSession.builder.master("local[*]").config(map=options).getOrCreate()
    results = []
    for path in (f"{events_directory}/0000*", events_directory):  # the first run warms up the JVM
        spark.read.parquet(path).createOrReplaceTempView("events")
        seconds = measure_seconds(lambda: results.append(tuple(spark.sql(_SQL).collect()[0])), 1)
    return seconds, results[-1]


def _count_with_duckdb(events_directory: str) -> tuple[float, tuple[int, int]]:
    duckdb.execute("set enable_progress_bar = false")
    duckdb.read_parquet(f"{events_directory}/*.parquet").create_view("events")
    results = []
    return measure_seconds(lambda: results.append(duckdb.sql(_SQL).fetchall()[0]), 2), results[-1]


def _sample_permuted_entropies(ngram_counts: FloatArray) -> list[float]:
    """Permute the individual tokens within each parent, and return the CE of each permutation."""
    parents, contexts, targets = (
        np.unique(ngram_counts[:, columns], axis=0, return_inverse=True)[1].ravel()
        for columns in (slice(2, -2), slice(1, -2), slice(-2, -1))
    )
    sort_order, radix, counts = np.argsort(parents), targets.max() + 1, ngram_counts[:, -1]
    context_keys, tokens = (
        np.repeat(values[sort_order], counts[sort_order].astype(np.int64))
        for values in (contexts * radix, targets)
    )
    tokens_by_parent = np.split(tokens, np.bincount(parents, counts).cumsum().astype(int)[:-1])
    rng, sizes, entropies = np.random.default_rng(0), np.bincount(contexts, counts), []
    for _ in range(RUN_COUNT):
        for parent_tokens in tokens_by_parent:
            rng.shuffle(parent_tokens)
        permuted = np.bincount(context_keys + tokens)
        permuted = permuted[permuted > 0]
        entropies.append((sizes @ np.log2(sizes) - permuted @ np.log2(permuted)) / len(tokens))
    return entropies
