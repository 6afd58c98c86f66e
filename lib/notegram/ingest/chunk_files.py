"""Writing the tables of one chunk as Parquet files."""

from collections import Counter
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from notegram import digests
from notegram.corpus.chunk import Chunk
from notegram.storage import filesystem, parquet


def write_chunk(directory: str, chunk_id: str, tables: dict[str, pa.Table]) -> Chunk:
    """Write `tables`, keyed by table name, under `directory`, and return their manifest record."""
    chunk = _describe_chunk(chunk_id, tables)

    def write_table(table_name: str) -> tuple[str, int]:
        uri = f"{directory}/{chunk.get_table_path(table_name)}"
        return table_name, parquet.write_table(uri, tables[table_name])

    table_sizes = filesystem.map_concurrently(write_table, tables, directory)
    return replace(chunk, table_sizes=dict(table_sizes))


def _describe_chunk(chunk_id: str, tables: dict[str, pa.Table]) -> Chunk:
    sources, works = tables["sources"], tables["works"]
    names = zip(*sources.select(["source", "digest", "works"]).to_pydict().values(), strict=True)
    content_hash = sum(digests.hash_to_integer(*name) for *name, work_count in names if work_count)
    sizes = works["notes"].to_numpy()
    word_count, token_count = (
        int(sizes[pc.equal(works["kind"], kind).to_numpy()].sum()) for kind in ("text", "tokens")
    )
    return Chunk(
        id=chunk_id,
        file_counts=dict(Counter(sources["status"].to_pylist())),
        work_count=len(works),
        note_count=int(sizes.sum()) - word_count - token_count,
        word_count=word_count,
        token_count=token_count,
        event_count=len(tables["events"]),
        content_hash=content_hash % 2**64,
    )
