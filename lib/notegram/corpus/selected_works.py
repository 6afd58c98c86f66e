"""The files in which a selection stores its decision for each work, one per chunk."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from notegram.algorithms.seeds import compute_sample_keys
from notegram.arrow_tables import replace_column
from notegram.config import AnalysisConfig
from notegram.corpus import schemas
from notegram.corpus.manifest import Corpus
from notegram.corpus.overrides import read_overridden_works
from notegram.execution.executor import Batches, iterate_groups
from notegram.stages.selection import NOT_SELECTED
from notegram.storage import parquet

_COPIED_COLUMNS = [
    *("work_id", "source", "work", "title", "composer", "year", "tonic", "mode", "key_source"),
    *("kind", "notes", "written_notes", "divisions", "fingerprint"),
]
SELECTED_WORKS = pa.schema(
    [
        *map(schemas.WORKS.field, _COPIED_COLUMNS),
        ("melody_part", pa.int16()),  # null unless the user chose a part
        ("chunk", pa.int32()),
        ("group", pa.string()),
        ("left_out", pa.string()),  # the exclusion reason; null if the work is used
        ("sample_key", pa.int64()),  # a seeded hash that the works of a duplicate group share
        ("is_representative", pa.bool_()),  # see `Selection.mark_representatives`
        ("tokens", pa.int64()),
    ]
)
COUNT_KEYS = ["group", "kind", "left_out"]
CHUNK_COUNTS = pa.schema(
    [
        *map(SELECTED_WORKS.field, ["chunk", *COUNT_KEYS]),
        *((name, pa.int64()) for name in ("work_count", "token_count", "event_count")),
    ]
)


def store_decisions(
    corpus: Corpus,
    directory: str,
    config: AnalysisConfig,
    count_tokens: Callable[..., pa.Table] | None,
    batches: Batches,
) -> Iterator[pa.Table]:
    """Write the file of each chunk in the decisions `batches`, and yield its `CHUNK_COUNTS`."""
    for (chunk_index,), decisions in iterate_groups(batches, ["chunk"]):
        works = read_overridden_works(corpus, chunk_index, _COPIED_COLUMNS, config)
        decisions = decisions.take(pc.index_in(works["work_id"], decisions["work_id"]))
        duplicate_keys = corpus.read_duplicate_keys(chunk_index, works).fill_null(0).to_numpy()
        columns: dict[str, Any] = {name: works[name] for name in works.column_names}
        columns |= {name: decisions[name] for name in ("chunk", "group", "left_out")}
        columns["sample_key"] = compute_sample_keys(duplicate_keys, config.seed)
        columns["is_representative"] = pa.repeat(True, len(works))
        works = pa.table(columns | {"tokens": works["notes"]}, SELECTED_WORKS)
        if count_tokens:
            works = count_tokens(works, partial(corpus.read_events, chunk_index))
        parquet.write_table(_get_uri(directory, chunk_index), works)
        yield _count_works(works)


def exclude_groups(directory: str, groups: list[str], reason: str, chunk_index: int) -> pa.Table:
    """Exclude a chunk's works in `groups` for `reason`, and return its `CHUNK_COUNTS`."""
    works = parquet.read_table(_get_uri(directory, chunk_index))
    is_excluded = pc.and_(works["left_out"].is_null(), pc.is_in(works["group"], pa.array(groups)))
    works = replace_column(works, "left_out", pc.if_else(is_excluded, reason, works["left_out"]))
    parquet.write_table(_get_uri(directory, chunk_index), works)
    return _count_works(works)


def mark_copies(directory: str, copies: pa.Table) -> pa.Table:
    """Clear `is_representative` for `copies`, which have a `work_id` and share one `chunk`."""
    uri = _get_uri(directory, copies["chunk"][0].as_py())
    works = parquet.read_table(uri)
    is_copy = pc.is_in(works["work_id"], copies["work_id"])
    parquet.write_table(uri, replace_column(works, "is_representative", pc.invert(is_copy)))
    return copies[:1]


def read_used_works(directory: str, chunk_index: int, columns: Sequence[str]) -> pa.Table:
    """Return `columns` and `left_out` of the works of one chunk that are not excluded."""
    columns = list(dict.fromkeys([*columns, "left_out"]))
    works = parquet.read_table(_get_uri(directory, chunk_index), columns)
    return works.filter(works["left_out"].is_null())


def _get_uri(directory: str, chunk_index: int) -> str:
    return f"{directory}/{parquet.format_part_name(chunk_index)}"


def _count_works(works: pa.Table) -> pa.Table:
    """Return the `CHUNK_COUNTS` of `works`. Those that `--where` rejects belong to no group."""
    is_rejected = pc.equal(works["left_out"], NOT_SELECTED).fill_null(False)
    event_counts = pc.if_else(works["left_out"].is_null(), works["written_notes"], 0)
    counted = works.select(["chunk", "kind", "left_out", "tokens"])
    counted = counted.append_column("group", pc.if_else(is_rejected, "", works["group"]))
    sums = (
        counted.append_column("events", event_counts)
        .group_by(["chunk", *COUNT_KEYS], use_threads=False)
        .aggregate([([], "count_all"), ("tokens", "sum"), ("events", "sum")])
    )
    return sums.rename_columns(
        {"count_all": "work_count", "tokens_sum": "token_count", "events_sum": "event_count"}
    )
