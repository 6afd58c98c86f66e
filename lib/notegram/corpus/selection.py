"""The works that an analysis uses, stored chunk by chunk, and access to their events."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import pyarrow as pa
lazy from pyspark.sql import DataFrame

from notegram.config import AnalysisConfig, GroupedAnalysisConfig, SelectionConfig
from notegram.corpus import schemas, selected_works
from notegram.corpus.manifest import Corpus
from notegram.corpus.selected_works import CHUNK_COUNTS, COUNT_KEYS, SELECTED_WORKS
from notegram.errors import NotegramError
from notegram.execution.executor import Dataset, Executor
from notegram.session import Engine
from notegram.stages.selection import (
    COPY_COLUMNS,
    DUPLICATE_KEY,
    NOT_SELECTED,
    REQUIRED_COLUMNS,
    WorkFilter,
    filter_works,
    list_copies,
    nest_events,
)
from notegram.storage import parquet
lazy from notegram.execution.spark import SparkDataset, SparkExecutor

MAX_GROUP_COUNT = 1000

type EventReader = Callable[[list[str], pa.Table], pa.Table]
"""Returns the given columns of the events of the given works, which are all in one chunk."""
type TokenCounter = Callable[[pa.Table, EventReader], pa.Table]
"""Returns one chunk's `SELECTED_WORKS` with `tokens` set, and possibly further `left_out`."""


class SelectionCounts(NamedTuple):
    """The size of the works that share a group, a kind and an exclusion reason."""

    group: str
    kind: str
    exclusion_reason: str | None
    work_count: int
    token_count: int


@dataclass(frozen=True)
class Selection:
    """A decision for every work of `corpus`, in one `SELECTED_WORKS` file per chunk."""

    executor: Executor
    corpus: Corpus
    directory: str
    chunk_counts: pa.Table
    has_numeric_groups: bool

    @classmethod
    def from_corpus(
        cls,
        executor: Executor,
        corpus: Corpus,
        config: AnalysisConfig,
        directory: str,
        excluded_kinds: Mapping[str, str] | None = None,
        count_tokens: TokenCounter | None = None,
    ) -> Self:
        """Select works and store the decisions.

        Args:
            executor: Must be Spark if `config` contains SQL.
            corpus: The corpus to select from.
            config: The selection options, and the seed of the sample keys.
            directory: Where the files are written.
            excluded_kinds: The exclusion reason for each `kind` that the analysis cannot use.
            count_tokens: Sets each work's `tokens`, which by default is its `notes`.

        Raises:
            NotegramError: No work is left, or there are more than `MAX_GROUP_COUNT` groups.
        """
        work_filter = get_work_filter(corpus, config)
        works = _read_works(executor, corpus, work_filter)
        decisions = _decide_by_chunk(works, work_filter, excluded_kinds)
        store = partial(selected_works.store_decisions, corpus, directory, config, count_tokens)
        chunk_counts = decisions.map_partitions(store, CHUNK_COUNTS).collect_table()
        selection = cls(
            executor, corpus, directory, chunk_counts, work_filter.has_numeric_groups(works)
        )
        if isinstance(config, GroupedAnalysisConfig) and config.min_works:
            selection = selection._exclude_small_groups(config.min_works)
        if len({counts.group for counts in selection.used_counts}) > MAX_GROUP_COUNT:
            raise NotegramError(
                f"--by gives more than the limit of {MAX_GROUP_COUNT:,} groups; "
                "narrow it with --min-works or --where"
            )
        if not selection.used_counts:
            reasons = (f"{reason}: {n:,}" for reason, n in selection.exclusion_counts.items())
            raise NotegramError(f"no work is left to analyse ({'; '.join(reasons)})")
        return selection

    def _exclude_small_groups(self, min_work_count: int) -> Self:
        work_counts = Counter[str]()
        for counts in self.used_counts:
            work_counts[counts.group] += counts.work_count
        if not (groups := [group for group, n in work_counts.items() if n < min_work_count]):
            return self
        reason = f"in a group smaller than --min-works {min_work_count}"
        exclude = partial(selected_works.exclude_groups, self.directory, groups, reason)
        chunk_indices = list(self.event_counts)
        sizes = [self.corpus.chunks[index].work_count for index in chunk_indices]
        chunk_counts = self.executor.map_items(chunk_indices, sizes, exclude, CHUNK_COUNTS)
        return replace(self, chunk_counts=chunk_counts.collect_table())

    def mark_representatives(self) -> None:
        """Leave `is_representative` set for one used work of each duplicate group, per `group`.

        It is the work with the most notes, and then the first by name.
        """
        if self.corpus.near_duplicate_count:
            works = self.read_works(["chunk", "work_id", "sample_key", *COPY_COLUMNS])
            schema = pa.schema(map(SELECTED_WORKS.field, ["chunk", "work_id"]))
            mark_copies = partial(selected_works.mark_copies, self.directory)
            copies = list_copies(works, "sample_key", schema)
            copies.map_groups(["chunk"], mark_copies, schema).collect_table()

    @cached_property
    def event_counts(self) -> dict[int, int]:
        """For each chunk that has works, the number of events of the used works."""
        return dict(sorted(_sum_counts(self.chunk_counts, ["chunk"], ["event_count"])))

    @cached_property
    def counts(self) -> list[SelectionCounts]:
        """The counts of all works, by group, kind and exclusion reason."""
        rows = _sum_counts(self.chunk_counts, COUNT_KEYS, ["work_count", "token_count"])
        return sorted(map(SelectionCounts._make, rows), key=str)

    @property
    def used_counts(self) -> list[SelectionCounts]:
        """The counts of the used works, by group and kind."""
        return [counts for counts in self.counts if counts.exclusion_reason is None]

    @property
    def exclusion_counts(self) -> dict[str, int]:
        """The number of works for each exclusion reason, largest first."""
        work_counts = Counter[str]()
        for counts in self.counts:
            if counts.exclusion_reason:
                work_counts[counts.exclusion_reason] += counts.work_count
        return dict(work_counts.most_common())

    @property
    def work_count(self) -> int:
        """The number of used works."""
        return sum(counts.work_count for counts in self.used_counts)

    @property
    def token_count(self) -> int:
        """The number of tokens in the used works."""
        return sum(counts.token_count for counts in self.used_counts)

    @property
    def chunk_indices(self) -> list[int]:
        """The chunks that have a used work."""
        return [index for index, event_count in self.event_counts.items() if event_count]

    @property
    def part_names(self) -> list[str]:
        """The names of the files in `directory`."""
        return list(map(parquet.format_part_name, self.event_counts))

    def build_record(self) -> dict[str, Any]:
        """Return the entries of `run.json` that describe the corpus and the selection."""
        return {
            "corpus": describe_corpus(self.corpus),
            "kinds": sorted({counts.kind for counts in self.used_counts}),
            "works_used": self.work_count,
            "works_left_out": self.exclusion_counts,
            "works_left_out_by_group": self._count_exclusions_by_group(),
        }

    def _count_exclusions_by_group(self) -> dict[str, Any]:
        """Return the size and the exclusions of the largest groups, among the `--where` matches."""
        work_counts, exclusions = Counter[str](), defaultdict[str, Counter[str]](Counter)
        for group, _, reason, work_count, _ in self.counts:
            if reason != NOT_SELECTED:
                work_counts[group] += work_count
                if reason:
                    exclusions[group][reason] += work_count
        return {
            group: {"works": work_count, "left_out": dict(exclusions[group].most_common())}
            for group, work_count in work_counts.most_common(MAX_GROUP_COUNT)
        }

    def read_works(self, columns: Sequence[str]) -> Dataset:
        """Return the given `SELECTED_WORKS` columns of the used works."""
        chunk_indices = self.chunk_indices
        read_chunk = partial(selected_works.read_used_works, self.directory, columns=columns)
        work_counts = [self.corpus.chunks[index].work_count for index in chunk_indices]
        schema = pa.schema(map(SELECTED_WORKS.field, columns))
        return self.executor.map_items(chunk_indices, work_counts, read_chunk, schema)

    def map_chunks(
        self,
        event_columns: list[str],
        function: Callable[[pa.Table, pa.Table], pa.Table],
        schema: pa.Schema,
        chunk_indices: Sequence[int] | None = None,
    ) -> Dataset:
        """Call `function` with each chunk's used works and their events, in the same order.

        Args:
            event_columns: The columns of the events to read, besides `work_id`.
            function: Returns the rows for one chunk.
            schema: The schema of the result.
            chunk_indices: The chunks to process; by default all that have a used work.
        """
        corpus, directory = self.corpus, self.directory  # a task cannot unpickle the executor

        def process_chunk(chunk_index: int) -> pa.Table:
            works = selected_works.read_used_works(directory, chunk_index, SELECTED_WORKS.names)
            return function(works, corpus.read_events(chunk_index, event_columns, works))

        chunk_indices = self.chunk_indices if chunk_indices is None else chunk_indices
        event_counts = [self.event_counts[index] for index in chunk_indices]
        return self.executor.map_items(chunk_indices, event_counts, process_chunk, schema)

    def read_nested_works(
        self, event_columns: list[str], chunk_indices: Sequence[int] | None = None
    ) -> Dataset:
        """Return one row per used work, with a list column for each of `event_columns`."""
        list_fields = [
            (field.name, pa.list_(pa.string() if field.type == schemas.LABEL else field.type))
            for field in map(schemas.EVENTS.field, event_columns)
        ]
        schema = pa.schema([*SELECTED_WORKS, *list_fields])
        nest_chunk = partial(nest_events, columns=event_columns)
        return self.map_chunks(event_columns, nest_chunk, schema, chunk_indices)

    def scores(self, engine: Engine, columns: list[str]) -> DataFrame:
        """Return `read_nested_works(columns)` as a DataFrame in the session of `engine`."""
        works = replace(self, executor=SparkExecutor(engine.spark)).read_nested_works(columns)
        assert isinstance(works, SparkDataset)
        return works.to_dataframe()


def describe_corpus(corpus: Corpus) -> dict[str, Any]:
    """Return the `corpus` entry of `run.json`."""
    return {"location": corpus.uri, "revision": corpus.revision} | corpus.get_summary()


def get_work_filter(corpus: Corpus, config: SelectionConfig) -> WorkFilter:
    """Resolve the selection options of `config` against the columns of `corpus`."""
    by = config.by if isinstance(config, GroupedAnalysisConfig) else None
    column_names = corpus.read_schema("works").names
    copy_key = DUPLICATE_KEY if config.deduplicate else "fingerprint" if config.distinct else None
    return WorkFilter.from_options(column_names, config.where, by, copy_key)


def decide_works(
    executor: Executor,
    corpus: Corpus,
    config: SelectionConfig,
    excluded_kinds: Mapping[str, str] | None = None,
) -> Dataset:
    """Return every work's `chunk`, `work_id`, `kind`, `group` and `left_out`, without storing them.

    The works of a chunk are adjacent rows of one partition, in an unspecified order.
    """
    work_filter = get_work_filter(corpus, config)
    return _decide_by_chunk(_read_works(executor, corpus, work_filter), work_filter, excluded_kinds)


def _read_works(executor: Executor, corpus: Corpus, work_filter: WorkFilter) -> Dataset:
    """Return the columns of the works that `work_filter` may need, and each work's `chunk`."""
    schema = corpus.read_schema("works")
    required_columns = ["work_id", *REQUIRED_COLUMNS, *filter(None, [work_filter.group_column])]
    columns = schema.names if work_filter.sql_option else list(dict.fromkeys(required_columns))

    def read_chunk(chunk_index: int) -> pa.Table:
        works = corpus.read_table("works", chunk_index, columns)
        if work_filter.copy_key == DUPLICATE_KEY:
            works = works.append_column(
                DUPLICATE_KEY, corpus.read_duplicate_keys(chunk_index, works)
            )
        return works.append_column("chunk", pa.repeat(chunk_index, len(works)))

    # The steps that follow in the same tasks read the events.
    event_counts = [chunk.event_count for chunk in corpus.chunks]
    schema = pa.schema([*map(schema.field, columns), ("chunk", pa.int32())])
    if work_filter.copy_key == DUPLICATE_KEY:
        schema = schema.append(pa.field(DUPLICATE_KEY, pa.int64()))
    return executor.map_items(range(len(corpus.chunks)), event_counts, read_chunk, schema)


def _decide_by_chunk(
    works: Dataset, work_filter: WorkFilter, excluded_kinds: Mapping[str, str] | None
) -> Dataset:
    decisions = filter_works(works, work_filter, ["chunk", "work_id", "kind"], excluded_kinds)
    return decisions.shuffle_by_keys(["chunk"]) if work_filter.copy_key else decisions


def _sum_counts(table: pa.Table, keys: list[str], columns: list[str]) -> Iterable[Any]:
    """Return a tuple of the `keys` and the sums of `columns` for each distinct key."""
    sums = table.group_by(keys, use_threads=False).aggregate([(name, "sum") for name in columns])
    names = [*keys, *(f"{name}_sum" for name in columns)]
    return zip(*(sums[name].to_pylist() for name in names), strict=True)
