"""`notegram zipf`: rank-frequency fits, tail tests, nGCA and Heaps' law."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from notegram.commands.analysis import Analysis, AnalysisContext
from notegram.commands.results import ResultWriter, write_parts
from notegram.commands.runner import run_analysis
from notegram.config import Config, Zipf
from notegram.corpus.manifest import Corpus
from notegram.corpus.selection import EventReader, Selection
from notegram.execution.executor import Batches, iterate_groups
from notegram.session import Engine
from notegram.stages import pass_rates
from notegram.stages.zipf_schemas import (
    FIT_SCHEMA,
    LIKELIHOOD_SCHEMA,
    MEASURE_SCHEMA,
    POOL_KEYS,
    UNITS,
    VOCABULARY_SCHEMA,
)
from notegram.storage import filesystem, parquet
lazy from notegram.report import zipf as zipf_report
lazy from notegram.report.zipf import summary
lazy from notegram.stages.zipf import measure_dataset
lazy from notegram.stages.zipf_measures import get_event_columns
lazy from notegram.stages.zipf_pooling import pool_vocabularies

CHECKPOINT_VERSION = 2
"""Increment when the content of `measures/` changes, so that no run resumes from older files."""

_MEASURES_DIRECTORY = "measures"
_POOLS_FILE = "pooled.parquet"
_EVENTS_PER_SHARD = 2_000_000
_EXCLUDED_KINDS = {"degrees": "a diatonic tune, which has no durations"}


class PublishedUnit(Config):
    """A paper's fitted parameters and pass rate for one unit."""

    z: float | None = None
    rz: float | None = None
    xi: float | None = None
    r0: float | None = None
    pass_pct: float | None = None


class PublishedZipf(Config):
    """A paper's values, which the report shows beside the computed ones."""

    citation: str = "published"
    source: str | None = None
    """A substring of the name of the work that the fits describe; by default, the pool."""
    notes: PublishedUnit | None = None
    gchords: PublishedUnit | None = None
    words: PublishedUnit | None = None
    fragments: PublishedUnit | None = None
    tokens: PublishedUnit | None = None
    ngca: PublishedUnit | None = None


def run(engine: Engine, corpus: Corpus, out: str, settings: Zipf) -> dict[str, Any]:
    """Run the Zipf analysis, and return its record in `run.json`.

    Args:
        engine: Provides the executor.
        corpus: The works to analyse.
        out: The output directory.
        settings: The options of the analysis.
    """
    return run_analysis(ANALYSIS, engine, corpus, out, settings)


def _compute_results(context: AnalysisContext, config: Zipf) -> dict[str, Any]:
    context.get_executor(_estimate_extra_note_count(context.corpus, config))
    count_tokens = _count_written_notes if config.written else None
    selection = context.select_works(_EXCLUDED_KINDS, count_tokens)
    directory = context.results.get_staging_uri(_MEASURES_DIRECTORY)
    part_names = list(map(parquet.format_part_name, selection.chunk_indices))
    context.results.add_parts(_MEASURES_DIRECTORY, part_names)
    # Parts are read by name, not from a listing, so that a missing one raises an error.
    part_uris = [f"{directory}/{name}" for name in part_names]
    context.engine.activity = "Fitting works"
    _measure_pending_chunks(selection, config, directory)
    context.engine.activity = "Pooling works"
    pools = _compute_pools(selection, config, part_uris)
    rates, effective_sizes = pass_rates.compute_pass_rates(
        _read_parts(part_uris, pass_rates.INPUT_COLUMNS)
    )
    _add_tables(context.results, part_uris, pools, rates, is_grouped=config.by is not None)
    return {"effective_tested": dict(sorted(effective_sizes.items()))}


def _estimate_extra_note_count(corpus: Corpus, config: Zipf) -> int:
    """Return the cost of the tail tests, which dominate the time for long works."""
    return config.tail_runs * sum(
        chunk.event_count
        for chunk in corpus.chunks
        if chunk.event_count >= chunk.work_count * config.min_notes
    )


def _count_written_notes(works: pa.Table, read_events: EventReader) -> pa.Table:
    return works.drop_columns("tokens").append_column("tokens", works["written_notes"])


def _measure_pending_chunks(selection: Selection, config: Zipf, directory: str) -> None:
    """Write one part per chunk to `directory`, skipping those that an interrupted run wrote."""
    files = filesystem.list_directory(directory) if filesystem.get_file_info(directory) else []
    existing_names = {file.name for file in files}
    pending_indices = [
        index
        for index in selection.chunk_indices
        if parquet.format_part_name(index) not in existing_names
    ]
    if pending_indices:
        works = selection.read_nested_works(get_event_columns(config), pending_indices)
        write_parts(measure_dataset(works, config), directory, _split_by_chunk)


def _split_by_chunk(batches: Batches) -> Iterator[tuple[str, pa.Table]]:
    for (chunk_index,), measures in iterate_groups(batches, ["chunk"]):
        yield parquet.format_part_name(chunk_index), measures.drop_columns("chunk")


def _compute_pools(selection: Selection, config: Zipf, part_uris: list[str]) -> pa.Table:
    event_counts = [selection.event_counts[index] for index in selection.chunk_indices]
    read_part = partial(parquet.read_table, columns=VOCABULARY_SCHEMA.names)
    measures = selection.executor.map_items(part_uris, event_counts, read_part, VOCABULARY_SCHEMA)
    note_counts = {(row.group, row.kind): row.token_count for row in selection.used_counts}
    shard_count = 1 + sum(event_counts) // _EVENTS_PER_SHARD
    return _sort_by_pool(
        pool_vocabularies(measures, config, note_counts, shard_count).collect_table()
    )


def _sort_by_pool(table: pa.Table) -> pa.Table:
    keys = table.select(["group", "kind", "model"])
    keys = keys.append_column("unit", pc.index_in(table["unit"], pa.array(UNITS)))
    return table.take(pc.sort_indices(keys, [(key, "ascending") for key in keys.column_names]))


def _read_parts(part_uris: list[str], columns: list[str]) -> Iterator[pa.Table]:
    return (parquet.read_table(uri, columns) for uri in part_uris)


def _add_tables(
    results: ResultWriter, part_uris: list[str], pools: pa.Table, rates: pa.Table, is_grouped: bool
) -> None:
    unit_columns, likelihood_columns = ["unit", *FIT_SCHEMA.names, "model"], LIKELIHOOD_SCHEMA.names
    fit_columns = ["group"] * is_grouped
    fit_columns += ["source", "work", *unit_columns, "title", *likelihood_columns]
    fit_schema = pa.schema(map(MEASURE_SCHEMA.field, fit_columns))
    results.add_table_stream("fits", fit_schema, _read_parts(part_uris, fit_columns))
    parquet.write_table(results.add_file(_POOLS_FILE), pools)
    tables = {
        "pooled": pools.select(["group", *unit_columns, "kind", *likelihood_columns]),
        "shares": _sort_by_pool(rates),
        "commonest": _flatten_commonest(pools),
    }
    for name, table in tables.items():
        results.add_table(name, table if is_grouped else table.drop_columns("group"))


def _flatten_commonest(pools: pa.Table) -> pa.Table:
    keys = pools.select(POOL_KEYS).take(pc.list_parent_indices(pools["commonest"]))
    types = pa.Table.from_struct_array(pc.list_flatten(pools["commonest"]))
    return pa.table(keys.columns + types.columns, keys.column_names + types.column_names)


ANALYSIS: Analysis[Zipf] = Analysis(
    name="zipf",
    config_type=Zipf,
    compute=_compute_results,
    table_names=["fits", "pooled", "shares", "commonest"],
    other_paths=[_MEASURES_DIRECTORY, _POOLS_FILE],
    # The lambdas defer the lazy imports.
    build_chapter=lambda result: zipf_report.build_chapter(result),
    build_summary=lambda result: summary.build_summary(result),
    crossover_note_count=8_000_000,
    published_type=PublishedZipf,
    checkpoint_version=CHECKPOINT_VERSION,
)
