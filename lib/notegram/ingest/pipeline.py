"""The steps of one ingest: plan, read, join the metadata, and publish."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from notegram import digests
from notegram.config import IngestConfig
from notegram.corpus import schemas
from notegram.corpus.chunk import Chunk
from notegram.corpus.manifest import MANIFEST, PRODUCER, UNMATCHED, Corpus, CorpusSource
from notegram.execution.executor import Executor
from notegram.ingest import (
    chunk_cache,
    corpus_statistics,
    discovery,
    metadata_join,
    planner,
    source_tracking,
    stored_metadata,
)
from notegram.ingest.entries import Entry
from notegram.ingest.planner import ChunkPlan
from notegram.ingest.reading import ParseOptions
from notegram.ingest.staging import ChunkLocation, StagingArea
from notegram.session import Engine
from notegram.storage import filesystem, parquet
from notegram.storage.transaction import OutputDirectory

_RESULT_SCHEMA = pa.schema({"index": pa.int64(), "json": pa.string()})
# Costs are in notes; reading takes about 5 µs per note.
_CROSSOVER_COST = 6_000_000
_COST_PER_ARCHIVE_BYTE = 0.004
_COST_PER_CHUNK_JOIN = 6000


class IngestPipeline:
    """Updates the corpus in `output`, whose lease is held. Call the public methods in order."""

    def __init__(self, engine: Engine, output: OutputDirectory, config: IngestConfig) -> None:
        self._engine, self._output = engine, output
        self.previous = Corpus.open_or_empty(output.uri)
        options = ParseOptions(config.timeout, config.encoding)
        self._staging = StagingArea(output.get_staging_directory(PRODUCER), config.format, options)
        self._cached_chunks = chunk_cache.find_cached_chunks(self.previous, self._staging)
        self._archive_chunk_ids: dict[str, list[str]] = {}
        self._metadata_digest = self._metadata_uri = ""
        self._metadata_warning: str | None = None
        self._is_up_to_date = False

    def prepare_metadata(self, csv_uri: str | None) -> None:
        """Select the metadata in `csv_uri`, or for None the metadata that the corpus has."""
        self._metadata_digest = (
            stored_metadata.hash_csv(csv_uri, self._staging.options.encoding)
            if csv_uri
            else stored_metadata.get_stored_digest(self.previous)
        )
        if self._metadata_digest:
            self._output.check_writable([UNMATCHED])
            self._metadata_uri = stored_metadata.find_or_stage(
                self.previous,
                self._metadata_digest,
                self._staging.directory,
                partial(self._stage_csv, csv_uri) if csv_uri else None,
            )

    def read_sources(self, roots: list[filesystem.FileInfo]) -> list[ChunkLocation]:
        """Return the chunks of `roots`, reading those that are not cached."""
        self._engine.activity = "Listing files"
        archives: list[Entry] = []
        plans = list(self._plan_files(roots, archives))
        plans += self._plan_archives(archives)
        self._engine.activity = "Reading scores"
        staging = self._staging
        pending = [plan for plan in plans if plan.id not in self._cached_chunks]

        def read_partition(partition: list[ChunkPlan]) -> Iterator[dict[str, Any]]:
            return map(Chunk.to_json, staging.read_chunks(partition))

        for record in self._run_tasks(pending, [plan.cost for plan in pending], read_partition):
            location = ChunkLocation(Chunk.from_json(record), staging.directory, staging.directory)
            self._cached_chunks[location.chunk.id] = location
        return [self._cached_chunks[plan.id] for plan in plans]

    def stage_corpus(self, locations: list[ChunkLocation], sources: list[CorpusSource]) -> Corpus:
        """Join the metadata to `locations`, in place, and return the corpus that they make up."""
        self._join_metadata(locations)
        self._engine.activity = "Finishing the corpus"
        sources_uris = [location.get_table_uri("sources") for location in locations]
        corpus = replace(
            self.previous,
            chunks=[location.chunk for location in locations],
            archive_chunk_ids=self._archive_chunk_ids,
            sources=source_tracking.select_sources_with_works(sources, sources_uris),
            metadata_warning=self._metadata_warning,
            format_version=schemas.FORMAT_VERSION,
        )
        fingerprint = corpus.get_summary()["fingerprint"]
        revision = digests.hash_values(fingerprint, self._staging.parser_key, self._metadata_digest)
        corpus = replace(corpus, revision=revision)
        if (
            corpus == self.previous
            and not self._split_files(locations)[0]
            and _has_duplicates_file(corpus)
        ):
            self._is_up_to_date = True
            return corpus
        unmatched_counts = None
        if self._metadata_digest:
            executor = self._choose_executor(_COST_PER_CHUNK_JOIN * len(locations))
            unmatched_counts = corpus_statistics.write_unmatched(
                executor, self._metadata_uri, sources_uris, f"{self._staging.directory}/{UNMATCHED}"
            )
        self._engine.activity = "Finding duplicates"
        uris = [location.get_table_uri("signatures") for location in locations]
        corpus = corpus_statistics.write_duplicates(corpus, uris, self._staging.directory)
        return replace(corpus, unmatched_counts=unmatched_counts)

    def publish_corpus(self, corpus: Corpus, locations: list[ChunkLocation]) -> None:
        """Make `corpus`, the result of `stage_corpus`, the content of the output directory."""
        if self._is_up_to_date:
            filesystem.remove_path(self._staging.directory)
            return
        staged_names, published_names = self._split_files(locations)
        staged_names += [corpus.get_duplicates_path()] if corpus.near_duplicate_count else []
        staged_names += [UNMATCHED, MANIFEST] if self._metadata_digest else [MANIFEST]
        filesystem.write_json(f"{self._staging.directory}/{MANIFEST}", corpus.to_manifest())
        self._output.publish_files(PRODUCER, "", staged_names, keep=published_names)

    def discard_metadata(self) -> None:
        """Undo `prepare_metadata`."""
        self._metadata_digest = self._metadata_uri = ""

    def _split_files(self, locations: list[ChunkLocation]) -> tuple[list[str], list[str]]:
        """Return the paths of the corpus's Parquet files that are staged, and of the others."""
        uris = [where.get_table_uri(name) for where in locations for name in schemas.TABLE_SCHEMAS]
        uris += [self._metadata_uri] if self._metadata_uri else []
        staged_names, published_names = [], []
        for uri in uris:
            if uri.startswith(f"{self._staging.directory}/"):
                staged_names.append(uri.removeprefix(f"{self._staging.directory}/"))
            else:
                published_names.append(uri.removeprefix(f"{self._output.uri}/"))
        return staged_names, published_names

    def _plan_files(
        self, roots: list[filesystem.FileInfo], archives: list[Entry]
    ) -> Iterator[ChunkPlan]:
        """Yield the plans of the plain files, and append the archives to `archives`."""

        def iterate_plain_files() -> Iterator[Entry]:
            for entry in discovery.iterate_entries(roots, self._staging.requested_format):
                if entry.format == discovery.ARCHIVE:
                    archives.append(entry)
                else:
                    yield entry

        for plan, members in planner.plan_chunks(iterate_plain_files(), self._staging.parser_key):
            if plan.id not in self._cached_chunks:
                self._staging.write_inputs(plan, members)
            yield plan

    def _plan_archives(self, archives: list[Entry]) -> list[ChunkPlan]:
        staging, cached_ids = self._staging, frozenset(self._cached_chunks)
        available_ids = cached_ids | staging.list_staged_input_ids() if archives else cached_ids
        plans: dict[Entry, list[ChunkPlan]] = {}
        for archive in archives:
            chunk_ids = self.previous.archive_chunk_ids.get(staging.get_archive_key(archive))
            if chunk_ids is not None and cached_ids.issuperset(chunk_ids):
                plans[archive] = [ChunkPlan(chunk_id, 0) for chunk_id in chunk_ids]
                continue
            staged_plans = staging.read_archive_plans(archive)
            if staged_plans and available_ids.issuperset(plan.id for plan in staged_plans):
                plans[archive] = staged_plans
        pending = [archive for archive in archives if archive not in plans]
        self._engine.activity = "Unpacking archives"
        costs = [archive.size * _COST_PER_ARCHIVE_BYTE for archive in pending]
        unpack = partial(map, partial(staging.unpack_archive, cached_ids=cached_ids))
        for archive, records in zip(pending, self._run_tasks(pending, costs, unpack), strict=True):
            plans[archive] = [ChunkPlan(*record) for record in records]
        for archive in archives:
            chunk_ids = [plan.id for plan in plans[archive]]
            self._archive_chunk_ids[staging.get_archive_key(archive)] = chunk_ids
        return [plan for archive in archives for plan in plans[archive]]

    def _stage_csv(self, csv_uri: str, metadata_uri: str) -> None:
        encoding = self._staging.options.encoding
        stage = partial(metadata_join.stage_metadata, metadata_uri=metadata_uri, encoding=encoding)
        (self._metadata_warning,) = self._run_tasks([csv_uri], [0], partial(map, stage))

    def _join_metadata(self, locations: list[ChunkLocation]) -> None:
        self._engine.activity = "Joining metadata"
        digest, uri, directory = self._metadata_digest, self._metadata_uri, self._staging.directory
        indices = [i for i, where in enumerate(locations) if where.chunk.metadata_digest != digest]

        def join_partition(partition: list[ChunkLocation]) -> Iterator[dict[str, Any]]:
            for location in partition:
                yield stored_metadata.join_chunk(location, digest, uri, directory).to_json()

        costs = [_COST_PER_CHUNK_JOIN] * len(indices)
        records = self._run_tasks([locations[index] for index in indices], costs, join_partition)
        for index, record in zip(indices, records, strict=True):
            chunk = Chunk.from_json(record)
            locations[index] = ChunkLocation(chunk, locations[index].directory, directory)

    def _choose_executor(self, cost: float) -> Executor:
        return self._engine.choose_executor(cost, _CROSSOVER_COST)

    def _run_tasks[Item](
        self,
        items: list[Item],
        costs: Sequence[float],
        function: Callable[[list[Item]], Iterable[Any]],
    ) -> list[Any]:
        """Return the JSON value that `function` yields for each item of its partition."""
        if not items:
            return []

        def process_partition(partition: list[tuple[int, Item]]) -> list[pa.Table]:
            values = [json.dumps(value) for value in function([item for _, item in partition])]
            return [pa.table([[index for index, _ in partition], values], schema=_RESULT_SCHEMA)]

        executor = self._choose_executor(sum(costs))
        results = executor.distribute_items(
            [*enumerate(items)], costs, process_partition, _RESULT_SCHEMA
        )
        return [
            json.loads(text)
            for text in results.collect_table().sort_by("index")["json"].to_pylist()
        ]


def _has_duplicates_file(corpus: Corpus) -> bool:
    """Return whether the `duplicates` table of `corpus` is intact."""
    try:
        corpus.read_duplicates()
    except parquet.CorruptFileError:
        return False
    return True
