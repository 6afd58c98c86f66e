"""`notegram duplicates`: the works of a corpus that have a near-duplicate."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from notegram.corpus import near_duplicates, schemas
from notegram.corpus.manifest import Corpus
from notegram.session import Engine

COLUMNS = ["duplicate_group", "source", "work", "title", "similarity"]

_CROSSOVER_NOTE_COUNT = 50_000_000
_TASK_SCHEMA = pa.schema(
    # Spark has no fixed-size binary type.
    dict.fromkeys(schemas.SIGNATURES.names, pa.binary())
    | dict.fromkeys([*near_duplicates.WORK_COLUMNS, "chunk"], pa.int64())
)


def ensure_duplicate_groups(engine: Engine, corpus: Corpus) -> Corpus:
    """Return `corpus` with its duplicate groups, which for format 1 are computed in memory."""
    if corpus.near_duplicate_count is not None:
        return corpus

    def read_signatures(chunk_index: int) -> pa.Table:
        table = corpus.read_table("signatures", chunk_index)
        return table.append_column("chunk", pa.repeat(chunk_index, len(table)))

    note_counts = [chunk.event_count for chunk in corpus.chunks]
    executor = engine.choose_executor(sum(note_counts), _CROSSOVER_NOTE_COUNT)
    chunk_indices = range(len(corpus.chunks))
    rows = executor.map_items(
        chunk_indices, note_counts, read_signatures, _TASK_SCHEMA
    ).collect_table()
    rows = rows.sort_by("chunk")  # stable, so each chunk keeps its order
    offsets = rows["chunk"].to_numpy().searchsorted(range(len(corpus.chunks) + 1))
    tables = (rows[offsets[index] : offsets[index + 1]] for index in chunk_indices)
    groups, _ = near_duplicates.find_duplicate_groups(tables)
    redundant_count = near_duplicates.count_redundant_works(groups)
    return replace(corpus, near_duplicate_count=redundant_count, computed_duplicates=groups)


def list_duplicates(engine: Engine, corpus: Corpus) -> pa.Table:
    """Return `COLUMNS` for each work that has a near-duplicate, by group and then by similarity.

    Args:
        engine: Used only for a corpus of format 1.
        corpus: The corpus to inspect.
    """
    corpus = ensure_duplicate_groups(engine, corpus)
    groups = corpus.read_duplicates()
    work_columns = ["work_id", "source", "work", "title"]
    tables = [schemas.WORKS.empty_table().select(work_columns)]
    offsets = groups["chunk"].to_numpy().searchsorted(range(len(corpus.chunks) + 1))
    for chunk_index in groups["chunk"].unique().to_pylist():
        works = corpus.read_table("works", chunk_index, work_columns)
        work_ids = groups["work_id"][offsets[chunk_index] : offsets[chunk_index + 1]]
        tables.append(works.take(pc.index_in(work_ids, works["work_id"])))
    table = pa.concat_tables(tables).append_column("duplicate_group", groups["duplicate_group"])
    table = table.append_column("similarity", pc.round(groups["similarity"], 2))
    order = [("duplicate_group", "ascending"), ("similarity", "descending")]
    return table.select(COLUMNS).sort_by(order)
