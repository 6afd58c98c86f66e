"""Statistics that span all chunks of a corpus: duplicates and unmatched metadata."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import batched

import pyarrow as pa

from notegram.corpus import near_duplicates
from notegram.corpus.manifest import Corpus
from notegram.execution.executor import Executor
from notegram.ingest import metadata_join
from notegram.storage import filesystem, parquet

_DUPLICATES_ROW_GROUP_SIZE = 8192
_READ_BATCH_SIZE = 64


def write_duplicates(corpus: Corpus, signatures_uris: list[str], directory: str) -> Corpus:
    """Group the duplicates of `corpus`, and return it with their counts.

    Args:
        corpus: The corpus, with its final chunks.
        signatures_uris: The `signatures` table of each chunk.
        directory: Where to write the `duplicates` table, unless it is empty.
    """

    def iterate_signatures() -> Iterator[pa.Table]:
        for uris in batched(signatures_uris, _READ_BATCH_SIZE, strict=False):
            yield from filesystem.map_concurrently(parquet.read_table, uris, directory)

    groups, exact_count = near_duplicates.find_duplicate_groups(iterate_signatures())
    if len(groups):
        uri = f"{directory}/{corpus.get_duplicates_path()}"
        parquet.write_table(uri, groups, row_group_size=_DUPLICATES_ROW_GROUP_SIZE)
    near_count = near_duplicates.count_redundant_works(groups)
    return replace(corpus, duplicate_count=exact_count, near_duplicate_count=near_count)


def write_unmatched(
    executor: Executor, metadata_uri: str, sources_uris: list[str], csv_uri: str
) -> dict[str, int]:
    """List the metadata rows and the files that did not join, and return the count of each.

    Args:
        executor: Runs the join.
        metadata_uri: The file that `metadata_join.stage_metadata` wrote.
        sources_uris: The `sources` table of every chunk.
        csv_uri: The file to write.
    """
    counts = Counter({metadata_join.ROW_WITHOUT_FILE: 0, metadata_join.FILE_WITHOUT_ROW: 0})
    column_names = ["problem", "path"]
    with metadata_join.find_unmatched(
        executor, metadata_uri, sources_uris
    ).cache_rows() as unmatched:

        def iterate_batches() -> Iterator[pa.RecordBatch]:
            for batch in unmatched.iterate_sorted(column_names, len(sources_uris) // 500 + 1):
                counts.update(batch["problem"].to_pylist())
                yield batch

        parquet.write_csv(csv_uri, column_names, iterate_batches())
    return dict(counts)
