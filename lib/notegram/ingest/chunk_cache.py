"""Finding the chunks that an ingest can reuse: published ones, and those of an interrupted run."""

from notegram.corpus import schemas
from notegram.corpus.chunk import Chunk
from notegram.corpus.manifest import MANIFEST, Corpus
from notegram.ingest.staging import ChunkLocation, StagingArea
from notegram.storage import filesystem, parquet


def find_cached_chunks(previous: Corpus, staging: StagingArea) -> dict[str, ChunkLocation]:
    """Return the chunks that need no reading, by id, and delete the markers of other chunks.

    Args:
        previous: The corpus that is being updated.
        staging: The staging area of this ingest.
    """
    manifest = filesystem.get_file_info(f"{previous.uri}/{MANIFEST}") if previous.chunks else None
    timeout = staging.options.timeout
    published = _find_reusable(previous.uri, previous.chunks, timeout, manifest)
    completed_chunks = staging.list_completed_chunks()
    staged = _find_reusable(staging.directory, completed_chunks, timeout, None)
    for chunk in completed_chunks:
        if chunk.id not in staged:  # a task would take the marker as proof of completion
            filesystem.remove_file(staging.get_marker_uri(chunk.id))
    return staged | published


def _find_reusable(
    directory: str, chunks: list[Chunk], timeout: float, manifest: filesystem.FileInfo | None
) -> dict[str, ChunkLocation]:
    table_directories = [f"{directory}/{name}" for name in schemas.TABLE_SCHEMAS if chunks]
    listings = filesystem.map_concurrently(filesystem.list_directory, table_directories, directory)
    files = {file.uri: file for children in listings for file in children}

    def is_intact(chunk: Chunk, table_name: str) -> bool:
        file = files.get(f"{directory}/{chunk.get_table_path(table_name)}")
        if not file or file.size != chunk.table_sizes.get(table_name):
            return False
        # Decoding every file would make an ingest with nothing to do as slow as the corpus is big.
        was_modified = manifest is not None and file.modified_ns > manifest.modified_ns
        return not (was_modified and parquet.is_corrupt(file.uri))

    return {
        chunk.id: ChunkLocation(chunk, directory, directory)
        for chunk in chunks
        if chunk.retry_above_timeout is None or timeout <= chunk.retry_above_timeout
        if all(is_intact(chunk, table_name) for table_name in schemas.TABLE_SCHEMAS)
    }
