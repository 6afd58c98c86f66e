"""Assembles the predictions of a surprisal run into its result files."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from notegram.algorithms.folds import Folds
from notegram.commands.results import ResultWriter
from notegram.corpus.selection import Selection
from notegram.errors import NotegramError
from notegram.music.encoding import Encoding
from notegram.stages import surprisal
from notegram.storage import parquet

NOTES_DIRECTORY = "surprisal"
MEANS_TABLE, NOTES_TABLE, DISTRIBUTIONS_TABLE = TABLE_NAMES = (
    "surprisal",
    "surprisal_notes",
    "surprisal_distributions",
)
MAX_NOTE_ROWS = 1_000_000
"""The limit for `surprisal_notes.csv`, which a spreadsheet must be able to open."""
MAX_DISTRIBUTION_ROWS = 10_000_000

_CHUNK_SCHEMA = pa.schema({"chunk": pa.int32()})


def check_distribution_size(note_count: int, alphabet_size: int) -> None:
    """Raise if the distributions of `note_count` notes would exceed `MAX_DISTRIBUTION_ROWS`."""
    if note_count * alphabet_size > MAX_DISTRIBUTION_ROWS:
        raise NotegramError(
            f"--distributions would write {note_count:,} notes × {alphabet_size:,} symbols, above "
            f"the limit of {MAX_DISTRIBUTION_ROWS:,} rows; score fewer works"
        )


def write_results(
    results: ResultWriter,
    selection: Selection,
    encoding: Encoding,
    folds: Folds,
    outputs: pa.Table,
    alphabet: pa.ChunkedArray | None,
) -> dict[str, Any]:
    """Add all result tables to `results`, and return the overall means for `run.json`.

    Args:
        results: The run's staged files.
        selection: The scored works.
        encoding: Maps their events to symbols.
        folds: Assigns works to folds.
        outputs: The prediction files, as rows of `surprisal_tasks.OUTPUT_SCHEMA`.
        alphabet: The symbols or labels, if the predictions include distributions.
    """
    notes_directory, means_directory = map(results.get_staging_uri, (NOTES_DIRECTORY, "means"))
    encoding, uris_by_chunk = replace(encoding, attributes=()), defaultdict(list)
    for row in outputs.to_pylist():
        uris_by_chunk[row["chunk"]].append(row["uri"])

    def read_predictions(chunk_index: int, works: pa.Table) -> pa.Table:
        if not uris_by_chunk[chunk_index]:
            raise NotegramError(f"no task predicted the notes of chunk {chunk_index}")
        tables = map(parquet.read_table, uris_by_chunk[chunk_index])
        return surprisal.order_predictions(tables, pc.sum(works["tokens"]).as_py())

    def write_chunk(works: pa.Table, events: pa.Table) -> pa.Table:
        chunk_index = works["chunk"][0].as_py()
        work_folds = folds.get_indices(works["sample_key"].to_numpy())
        predictions = read_predictions(chunk_index, works)
        notes, means = surprisal.tabulate_results(works, events, encoding, work_folds, predictions)
        name, dictionary_columns = (
            parquet.format_part_name(chunk_index),
            ["work_id", "pitch", "symbol"],
        )
        parquet.write_table(f"{notes_directory}/{name}", notes, use_dictionary=dictionary_columns)
        parquet.write_table(f"{means_directory}/{name}", means)
        return pa.table({"chunk": [chunk_index]})

    def read_part(directory: str, chunk_index: int) -> pa.Table:
        return parquet.read_table(f"{directory}/{parquet.format_part_name(chunk_index)}")

    def iterate_means() -> Iterator[pa.Table]:
        return (read_part(means_directory, index) for index in selection.chunk_indices)

    def iterate_named_notes() -> Iterator[pa.Table]:
        for chunk_index, means in zip(selection.chunk_indices, iterate_means(), strict=True):
            yield surprisal.add_work_names(read_part(notes_directory, chunk_index), means)

    def iterate_distributions() -> Iterator[pa.Table]:
        parts = zip(selection.chunk_indices, iterate_means(), iterate_named_notes(), strict=True)
        for chunk_index, means, notes in parts:
            distributions = read_predictions(chunk_index, means)["distribution"]
            yield surprisal.tabulate_distributions(notes, distributions, alphabet)

    columns = [*encoding.columns, *surprisal.EVENT_COLUMNS]
    selection.map_chunks(list(dict.fromkeys(columns)), write_chunk, _CHUNK_SCHEMA).collect_table()
    results.add_parts(NOTES_DIRECTORY, map(parquet.format_part_name, selection.chunk_indices))
    results.add_table_stream(MEANS_TABLE, surprisal.MEANS_SCHEMA, iterate_means())
    if selection.token_count <= MAX_NOTE_ROWS:
        _add_table_stream(results, NOTES_TABLE, iterate_named_notes())
    if alphabet is not None:
        _add_table_stream(results, DISTRIBUTIONS_TABLE, iterate_distributions())
    return surprisal.compute_overall_means(iterate_means())


def _add_table_stream(results: ResultWriter, table_name: str, tables: Iterator[pa.Table]) -> None:
    first_table = next(tables)
    results.add_table_stream(table_name, first_table.schema, chain([first_table], tables))
