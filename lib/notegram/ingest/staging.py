"""The tasks of an ingest. Each writes a completion marker, so that a rerun does not repeat it."""

import json
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import batched
from typing import NamedTuple

import pyarrow as pa

from notegram import digests
from notegram.corpus.chunk import Chunk
from notegram.errors import ReadError
from notegram.ingest import archives, chunk_files, entries, planner, reading, worker_process
from notegram.ingest.entries import Entry
from notegram.ingest.member_spool import CODEC, MemberSpool
from notegram.ingest.planner import ChunkPlan
from notegram.ingest.reading import InputFile, ParsedChunk, ParseOptions
from notegram.readers import formats
from notegram.storage import filesystem

_INPUT_WRITE_BATCH_SIZE = 16


class ChunkLocation(NamedTuple):
    """A chunk and the directories of its files: the corpus, or the staging directory."""

    chunk: Chunk
    directory: str
    works_directory: str
    """Differs from `directory` if only the metadata was joined again."""

    def get_table_uri(self, table_name: str) -> str:
        directory = self.works_directory if table_name == "works" else self.directory
        return f"{directory}/{self.chunk.get_table_path(table_name)}"


@dataclass(frozen=True)
class StagingArea:
    """The staging directory of a corpus, with the options of this ingest."""

    directory: str
    requested_format: str | None
    options: ParseOptions

    @property
    def parser_key(self) -> str:
        return planner.get_parser_key(self.options.encoding)

    def get_archive_key(self, archive: Entry) -> str:
        """Return a hash that changes if the chunks of `archive` may have changed."""
        return digests.hash_values(self.parser_key, archive._replace(uri=""), self.requested_format)

    def get_marker_uri(self, chunk_id: str) -> str:
        """Return the completion marker of a chunk, which contains its manifest record."""
        return f"{self.directory}/done/{chunk_id}.json"

    def list_completed_chunks(self) -> list[Chunk]:
        """Return the chunks that an interrupted ingest finished."""
        files = filesystem.list_directory(f"{self.directory}/done")
        chunk_ids = [file.name.removesuffix(".json") for file in files if file.name[0] != "."]
        chunks = filesystem.map_concurrently(self._read_marker, chunk_ids, self.directory)
        return list(filter(None, chunks))

    def list_staged_input_ids(self) -> set[str]:
        """Return the ids of the chunks for which `write_inputs` has finished."""
        return {file.name for file in filesystem.list_directory(f"{self.directory}/inputs")}

    def write_inputs(self, plan: ChunkPlan, members: list[Entry], content: bytes = b"") -> None:
        """Stage a chunk's entries, and the `content` that their `byte_range` refers to."""
        header = json.dumps(members).encode()
        filesystem.write_bytes(f"{self.directory}/inputs/{plan.id}", header + b"\n" + content)

    def read_archive_plans(self, archive: Entry) -> list[ChunkPlan] | None:
        """Return the plans of `archive`, or None if `unpack_archive` has not finished."""
        try:
            records = filesystem.read_json(self._get_archive_marker_uri(archive))
        except FileNotFoundError, ValueError:
            return None
        return [ChunkPlan(*record) for record in records]

    def unpack_archive(self, archive: Entry, cached_ids: frozenset[str]) -> list[ChunkPlan]:
        """Stream `archive` once, and stage the inputs of each chunk as one file.

        Args:
            archive: An entry whose format is `discovery.ARCHIVE`.
            cached_ids: The chunks that need not be read, and therefore need no inputs.
        """
        # Chunks follow the order of names, not of members, so the content is spooled first.
        filesystem.create_directory(self.directory)
        spool_directory = self.directory if filesystem.is_local(self.directory) else None
        plans: list[ChunkPlan] = []
        with tempfile.TemporaryFile(dir=spool_directory) as file:
            spool = MemberSpool(archives.iterate_members(archive, self.requested_format), file)
            chunks = planner.plan_chunks(spool.iterate_entries(), self.parser_key)
            for batch in batched(chunks, _INPUT_WRITE_BATCH_SIZE, strict=False):
                plans += [plan for plan, _ in batch]
                inputs = [
                    (plan, *spool.gather_content(members))
                    for plan, members in batch
                    if plan.id not in cached_ids
                ]
                filesystem.map_concurrently(
                    lambda item: self.write_inputs(*item), inputs, self.directory
                )
        if not spool.has_transient_failure:
            filesystem.write_json(self._get_archive_marker_uri(archive), plans)
        return plans

    def read_chunks(self, plans: list[ChunkPlan]) -> list[Chunk]:
        """Parse and stage each of `plans` that has no completion marker, and return every chunk.

        The next chunk is loaded, and the previous one written, while the worker process parses.
        """
        with worker_process.acquire_worker() as worker, ThreadPoolExecutor(2) as io_threads:
            pending_load = io_threads.submit(self._load_chunk, plans[0])
            results: list[Future[Chunk]] = []
            for index, plan in enumerate(plans):
                loaded = pending_load.result()
                if index + 1 < len(plans):
                    pending_load = io_threads.submit(self._load_chunk, plans[index + 1])
                if isinstance(loaded, Chunk):
                    results.append(Future())
                    results[-1].set_result(loaded)
                    continue
                parsed = reading.parse_chunk(loaded, worker, self.options)
                if results:
                    results[-1].result()  # bounds the memory, and reports a failed write early
                results.append(io_threads.submit(self._write_chunk, plan, parsed))
            return [result.result() for result in results]

    def _get_archive_marker_uri(self, archive: Entry) -> str:
        return f"{self.directory}/archives/{self.get_archive_key(archive)}.json"

    def _read_marker(self, chunk_id: str) -> Chunk | None:
        try:
            return Chunk.from_json(filesystem.read_json(self.get_marker_uri(chunk_id)))
        except FileNotFoundError, ValueError:  # absent, or truncated by a power failure
            return None

    def _load_chunk(self, plan: ChunkPlan) -> Chunk | list[InputFile]:
        """Return the chunk if an earlier attempt of this task finished it, or else its files."""
        if chunk := self._read_marker(plan.id):
            return chunk
        inputs = filesystem.read_bytes(f"{self.directory}/inputs/{plan.id}")
        header, _, content = inputs.partition(b"\n")
        members = [Entry(*fields) for fields in json.loads(header)]
        if remote_uris := [entry.uri for entry in members if not filesystem.is_local(entry.uri)]:
            return filesystem.map_concurrently(_load_file, members, remote_uris[0])
        return [_load_file(entry, content) for entry in members]

    def _write_chunk(self, plan: ChunkPlan, parsed: ParsedChunk) -> Chunk:
        chunk = chunk_files.write_chunk(self.directory, plan.id, parsed.tables)
        chunk = replace(chunk, retry_above_timeout=parsed.retry_above_timeout)
        filesystem.write_json(self.get_marker_uri(chunk.id), chunk.to_json())
        return chunk


def _load_file(entry: Entry, content: bytes = b"") -> InputFile:
    if entry.status:
        return InputFile(entry)
    if entry.byte_range:
        offset, length = entry.byte_range
        compressed = content[offset : offset + length]
        return InputFile(entry, pa.decompress(compressed, entry.size, CODEC, asbytes=True))
    try:
        if entry.version:  # this also rejects a named pipe, which would block
            formats.check_file_size(entry.size)
        return InputFile(entry, filesystem.read_bytes(entry.uri))
    except ReadError as error:
        return InputFile(entry.mark_failed(str(error)))
    except OSError as error:
        return InputFile(entries.describe_open_error(entry, error))
