"""`notegram entropy`: conditional entropy and the predictive benefit of each order."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from notegram.algorithms.conditional_entropy import SumOptions
from notegram.array_types import FloatArray
from notegram.arrow_tables import replace_column
from notegram.commands import melodies
from notegram.commands.analysis import Analysis, AnalysisContext
from notegram.commands.melody_summary import summarize_melodies
from notegram.commands.runner import run_analysis
from notegram.config import Config, Entropy
from notegram.corpus.manifest import Corpus
from notegram.corpus.selection import Selection, SelectionCounts
from notegram.execution.executor import Batches, Dataset
from notegram.music.encoding import Encoding, get_labels
from notegram.report.melody import get_excerpts_path
from notegram.session import Engine
from notegram.stages import interval_tables
from notegram.stages.benefit_tables import BenefitEstimates
from notegram.stages.entropy import SUMS_SCHEMA, collect_estimates, sum_shards
from notegram.stages.entropy_input import EntropyInput
from notegram.stages.matched_samples import WORK_SIZE_SCHEMA, MatchedSamples
from notegram.stages.ngram_counts import (
    CROSS_WORK_MELODY_SCHEMA,
    count_shards,
    iterate_shards,
    tabulate_ngrams,
)
from notegram.stages.selection import MISSING_GROUP
from notegram.storage import filesystem, parquet
lazy from notegram.report.entropy import chapter, summary

COUNTS_DIRECTORY = "counts"
_PART_NAMES = pa.field("part_names", pa.list_(pa.string()))
_VALUES_PER_SHARD = 14_000_000  # 2 million n-grams of order 4
_SHARDS_PER_PARTITION = 4
_DEFAULT_MAX_ORDER = 4
_SPARSE_COUNTS_FACTOR = 8
_LETTERS_PER_WORD = 5


class PublishedEntropy(Config):
    """A paper's values, which the report shows beside the computed ones."""

    citation: str = "published"
    works: int | None = None
    tokens: int | None = None
    ce: tuple[float, ...] = ()
    """From order 0."""
    baseline_ce: tuple[float, ...] = ()
    """From order 1."""
    benefit_pct: tuple[float, ...] = ()
    """From order 1."""


def run(engine: Engine, corpus: Corpus, out: str, settings: Entropy) -> dict[str, Any]:
    """Run the analysis, and return its record in `run.json`.

    Args:
        engine: Provides the executor.
        corpus: The works to analyse.
        out: The output directory.
        settings: The options of `notegram entropy`.
    """
    return run_analysis(ANALYSIS, engine, corpus, out, settings)


def _compute_results(context: AnalysisContext, config: Entropy) -> dict[str, Any]:
    context.get_executor(_estimate_extra_note_count(context.corpus, config))
    selection = context.select_works(count_tokens=partial(melodies.count_melody_tokens, config))
    encoding = melodies.create_encoding(config, melodies.get_single_kind(selection))
    selection.mark_representatives()
    groups, group_values = _sort_groups(selection)
    group_names = [counts.group for counts in groups] if config.by else None
    results, permutes_first_order = context.results, encoding.octave is None

    context.engine.activity = "Counting n-grams"
    samples, ngram_counts = _count_groups(selection, encoding, config.max_order)
    options = SumOptions(config.runs, config.seed, encoding.max_interval, samples.tier_counts)
    vocabulary = melodies.collect_vocabulary(selection, encoding) if encoding.has_labels else None
    counts_directory = results.get_staging_uri(COUNTS_DIRECTORY)
    write_shard = partial(_write_counts, counts_directory, group_names, vocabulary)
    partial_sums = ngram_counts.map_partitions(
        partial(_write_and_sum_shards, write_shard, options), SUMS_SCHEMA.append(_PART_NAMES)
    )
    with partial_sums.cache_rows() as cached_sums:
        sums, values = collect_estimates(cached_sums, options, permutes_first_order)
        results.add_parts(COUNTS_DIRECTORY, _collect_part_names(cached_sums))

    work_counts = np.array([counts.work_count for counts in groups])
    estimates = BenefitEstimates.from_arrays(values, samples, work_counts)
    tables = {
        "entropy": estimates.build_order_table(sums, permutes_first_order),
        "intervals": interval_tables.build_interval_table(sums),
        "correlations": interval_tables.build_correlation_table(sums),
        "ttests": interval_tables.build_t_test_table(sums),
    }
    if config.by:
        tables["differences"] = estimates.build_difference_table()
        tables["matched"] = estimates.build_matched_table()
    for name, table in tables.items():
        results.add_table(name, _label_groups(table, group_names))
    if group_values is not None:
        results.add_table("trend", estimates.build_trend_table(group_values))
    if encoding.max_interval:
        results.add_table("transitions", _read_transitions(counts_directory))
    record = summarize_melodies(context.results, "entropy", selection, encoding)
    return record | {"settings": config.model_dump() | {"mode": encoding.mode or "any"}}


def _estimate_extra_note_count(corpus: Corpus, config: Entropy) -> int:
    """Return how many more notes would give counts of the same size with the default options.

    The in-process executor holds all counts in memory. Groups, long contexts and large alphabets
    make most n-grams distinct, and longer n-grams are wider.
    """
    event_count = corpus.event_count
    word_count = sum(chunk.word_count for chunk in corpus.chunks)
    has_long_contexts = config.max_order > _DEFAULT_MAX_ORDER
    if not (config.by or word_count or has_long_contexts or "+" in config.viewpoint):
        return 0
    width, default_width = (sum(range(3, n + 4)) for n in (config.max_order, _DEFAULT_MAX_ORDER))
    symbol_count = event_count + (_LETTERS_PER_WORD - 1) * word_count
    return max(symbol_count * _SPARSE_COUNTS_FACTOR * width // default_width - event_count, 0)


def _sort_groups(selection: Selection) -> tuple[list[SelectionCounts], FloatArray | None]:
    """Return the groups sorted by name, or by number with their values if `--by` is numeric."""
    groups = sorted(selection.used_counts)
    if not selection.has_numeric_groups:
        return groups, None
    values = np.array([np.nan if g.group == MISSING_GROUP else float(g.group) for g in groups])
    sort_order = np.argsort(values, kind="stable")
    return [groups[index] for index in sort_order], values[sort_order]


def _count_groups(
    selection: Selection, encoding: Encoding, max_order: int
) -> tuple[MatchedSamples, Dataset]:
    """Draw the size-matched samples, and return them with the count shards of their strata."""
    groups, group_values = _sort_groups(selection)
    inputs = EntropyInput([counts.group for counts in groups], max_order, encoding.octave)
    map_chunks = partial(melodies.map_encoded_chunks, selection, encoding)
    samples = MatchedSamples.from_single_group(max_order)
    if len(groups) > 1:
        work_sizes = map_chunks(inputs.tabulate_sizes, WORK_SIZE_SCHEMA)
        trend_groups = None if group_values is None else np.isfinite(group_values)
        samples = MatchedSamples.from_works(work_sizes, trend_groups)
    sequences = map_chunks(partial(inputs.tabulate_melodies, samples), CROSS_WORK_MELODY_SCHEMA)

    token_count = selection.token_count
    partition_count = selection.executor.get_partition_count(token_count)
    min_shard_count = _SHARDS_PER_PARTITION * partition_count if partition_count > 1 else 1
    shard_count = min(
        max(min_shard_count, token_count * (max_order + 3) // _VALUES_PER_SHARD), 2**16
    )
    group_sizes = np.array([counts.token_count for counts in groups])
    return samples, count_shards(
        sequences, max_order, encoding.octave, shard_count, token_count, group_sizes
    )


def _write_counts(
    directory: str,
    group_names: list[str] | None,
    vocabulary: pa.Table | None,
    key: tuple[int, int],
    ngram_counts: FloatArray,
) -> str:
    """Write the shard whose order and index are `key`, and return the name of its file."""
    order, shard_index = key
    name = f"order-{order:02}-{parquet.format_part_name(shard_index)}"
    table = _label_groups(tabulate_ngrams(ngram_counts), group_names)
    table = table if vocabulary is None else _label_symbols(table, vocabulary)
    parquet.write_table(f"{directory}/{name}", table)
    return name


def _write_and_sum_shards(
    write_shard: Callable[[tuple[int, int], FloatArray], str], options: SumOptions, batches: Batches
) -> Iterator[pa.Table]:
    """Do both in one pass, because Spark needs several times the shards' size to cache them."""
    names = []

    def iterate_written_shards() -> Iterator[FloatArray]:
        for key, ngram_counts in iterate_shards(batches):
            names.append(write_shard(key, ngram_counts))
            yield ngram_counts

    if len(sums := sum_shards(iterate_written_shards(), options)):
        yield sums.append_column(_PART_NAMES, [[names] + [[]] * (len(sums) - 1)])


def _collect_part_names(sums: Dataset) -> list[str]:
    # `map_partitions` keeps only the columns of its schema.
    names = sums.map_partitions(iter, pa.schema([_PART_NAMES])).collect_table()[_PART_NAMES.name]
    return sorted(names.combine_chunks().flatten().to_pylist())


def _label_symbols(ngrams: pa.Table, vocabulary: pa.Table) -> pa.Table:
    contexts = ngrams["context"].combine_chunks()
    labels = pa.ListArray.from_arrays(contexts.offsets, get_labels(vocabulary, contexts.values))
    ngrams = replace_column(ngrams, "context", labels)
    return replace_column(ngrams, "target", get_labels(vocabulary, ngrams["target"]))


def _label_groups(table: pa.Table, group_names: list[str] | None) -> pa.Table:
    """Replace group indices by `group_names`, or drop them if that is None (no `--by`)."""
    if group_names is None:
        return table.drop_columns("group")
    for column in table.column_names:
        if column.startswith("group"):
            table = replace_column(table, column, pa.array(group_names).take(table[column]))
    return table


def _read_transitions(counts_directory: str) -> pa.Table:
    """Return the sorted counts of order 1, which have at most one row per pair of pitches."""
    table = pa.concat_tables(
        parquet.read_table(part.uri)
        for part in filesystem.list_directory(counts_directory)
        if part.name.startswith("order-01")
    ).drop_columns("order")
    contexts = table["context"].combine_chunks().flatten().cast(pa.int64())
    keys = [(name, "ascending") for name in table.column_names if name != "count"]
    table = replace_column(table, "context", contexts).sort_by(keys)
    return replace_column(table, "context", table["context"].cast(pa.string()).fill_null("*"))


ANALYSIS: Analysis[Entropy] = Analysis(
    name="entropy",
    config_type=Entropy,
    compute=_compute_results,
    table_names=[
        "entropy",
        "intervals",
        "correlations",
        "ttests",
        "transitions",
        "differences",
        "matched",
        "trend",
    ],
    other_paths=[COUNTS_DIRECTORY, get_excerpts_path("entropy")],
    build_chapter=lambda result: chapter.build_chapter(result),
    build_summary=lambda result: summary.build_summary(result),
    crossover_note_count=30_000_000,
    published_type=PublishedEntropy,
)
