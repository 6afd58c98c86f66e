"""`notegram find`: the occurrences of a pattern. It writes no file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from notegram.config import Find
from notegram.corpus.manifest import Corpus
from notegram.corpus.overrides import read_overridden_works
from notegram.corpus.selection import decide_works, get_work_filter
from notegram.errors import NotegramError
from notegram.execution.executor import Batches, Dataset, iterate_groups
from notegram.music.overrides import NO_MATCHING_PART
from notegram.report.formatting import format_count
from notegram.report.works import KIND_NOUNS
from notegram.session import Engine
from notegram.stages import patterns
from notegram.stages.search import MATCH_SCHEMA, WORK_COLUMNS, Search
lazy from notegram.commands.duplicates import ensure_duplicate_groups

CROSSOVER_NOTE_COUNT = 100_000_000

_FETCH_BYTES = 8 * 2**20
_COUNT_NAMES = "match_count", "work_count", "searched_work_count", "missing_part_count"
_COUNT_SCHEMA = pa.schema(dict.fromkeys([*_COUNT_NAMES, "byte_count"], pa.int64()))
_BLOCK_SCHEMA = pa.schema(
    [("chunk", pa.int32()), ("block", pa.int32()), ("matches", pa.binary()), *_COUNT_SCHEMA]
)
"""A block is a serialized batch of matches. Its counts exclude works that earlier blocks count."""


@dataclass(frozen=True)
class Matches:
    """The result of a search."""

    pattern: patterns.Pattern
    match_count: int
    work_count: int
    """The number of works that have a match."""
    searched_work_count: int
    missing_part_count: int
    """The number of works that were not searched, because they lack the requested part."""
    reader: pa.RecordBatchReader
    """The rows of `MATCH_SCHEMA` in corpus order, fetched as they are read."""

    def format_summary(self) -> str:
        """Return the pattern and the counts, in one line."""
        summary = (
            f"{format_count(self.match_count, 'occurrence')} of {self.pattern},"
            f" in {self.work_count:,} of the {format_count(self.searched_work_count, 'work')}"
            " searched."
        )
        if self.missing_part_count:
            skipped_works = format_count(self.missing_part_count, "work")
            summary += f" Left out: {skipped_works} without the requested part."
        return summary


@contextmanager
def find_matches(engine: Engine, corpus: Corpus, pattern: str, config: Find) -> Iterator[Matches]:
    """Search a corpus. The result's `reader` is valid until the context exits.

    Args:
        engine: Provides the executor.
        corpus: The works to search.
        pattern: The pattern, in the syntax of docs/find.md.
        config: The options of the search.

    Raises:
        NotegramError: `pattern` is invalid, or no selected work is of a kind that it applies to.
    """
    search = _prepare_search(corpus, pattern, config)
    if config.deduplicate:
        corpus = ensure_duplicate_groups(engine, corpus)
    sql_option = get_work_filter(corpus, config).sql_option
    executor = engine.choose_executor(corpus.event_count, CROSSOVER_NOTE_COUNT, sql_option)
    engine.activity = "Searching"
    decisions = decide_works(executor, corpus, config)
    search_partition = partial(_search_partition, corpus, search, config)
    with decisions.map_partitions(search_partition, _BLOCK_SCHEMA).cache_rows() as blocks:
        counts = blocks.map_partitions(iter, _COUNT_SCHEMA).collect_table()
        totals = {name: pc.sum(counts[name], min_count=0).as_py() for name in counts.column_names}
        if not totals["searched_work_count"]:
            condition = " that --where selects" if config.where else ""
            if totals["missing_part_count"]:
                option = f"--part {config.part!r}" if config.part else "its melody_part"
                raise NotegramError(f"no work{condition} has a part that matches {option}")
            raise NotegramError(f"there are no {_format_kinds(search)}{condition} to search")
        batches = _fetch_matches(blocks, totals.pop("byte_count"))
        reader = pa.RecordBatchReader.from_batches(MATCH_SCHEMA, batches)
        yield Matches(search.pattern, **totals, reader=reader)


def _prepare_search(corpus: Corpus, text: str, config: Find) -> Search:
    """Parse the pattern, and validate it against `config` and the kinds of work in `corpus`."""
    unit: str | None = config.unit
    if unit in (None, "ngca") and all(kind == "tokens" for kind in _iterate_kinds(corpus)):
        unit = "tokens"
    pattern = patterns.parse_pattern(text, unit)
    if config.written and not isinstance(pattern, patterns.Notes | patterns.GChords):
        raise NotegramError(f"--written applies to units like 1.0:B-3, not to {pattern}")
    if (config.melody != "auto" or config.part) and not isinstance(pattern, patterns.Melody):
        option = "--part" if config.part else "--melody"
        raise NotegramError(f"{option} applies to pitches or intervals, not to {pattern}")
    search = Search(pattern, config.written, config.melody)
    if not any(kind in pattern.kinds for kind in _iterate_kinds(corpus)):
        raise NotegramError(
            f"the pattern is {pattern}, and the corpus has no {_format_kinds(search)};"
            f" set --unit, or see these {patterns.SYNTAX_HINT}"
        )
    return search


def _iterate_kinds(corpus: Corpus) -> Iterator[str]:
    """Yield the distinct kinds of each chunk. Chunks are read on demand."""
    tables = (corpus.read_table("works", index, ["kind"]) for index in range(len(corpus.chunks)))
    return chain.from_iterable(works["kind"].drop_null().unique().to_pylist() for works in tables)


def _format_kinds(search: Search) -> str:
    return " or ".join(f"{KIND_NOUNS[kind]}s" for kind in search.pattern.kinds)


def _search_partition(
    corpus: Corpus, search: Search, config: Find, batches: Batches
) -> Iterator[pa.Table]:
    is_searched = pc.field("left_out").is_null() & pc.field("kind").isin(search.pattern.kinds)
    for (chunk_index,), decisions in iterate_groups(batches, ["chunk"]):
        if not len(work_ids := decisions.filter(is_searched)["work_id"]):
            continue
        for index, block in enumerate(_search_chunk(corpus, chunk_index, work_ids, search, config)):
            row = block | {"chunk": chunk_index, "block": index}
            yield pa.Table.from_pylist([row], _BLOCK_SCHEMA)


def _search_chunk(
    corpus: Corpus, chunk_index: int, work_ids: pa.ChunkedArray, search: Search, config: Find
) -> Iterator[dict[str, Any]]:
    works = read_overridden_works(corpus, chunk_index, WORK_COLUMNS, config)
    works = works.filter(pc.is_in(works["work_id"], work_ids))
    if isinstance(search.pattern, patterns.Melody):
        works = works.filter(pc.not_equal(works["melody_part"], NO_MATCHING_PART).fill_null(True))
    yield {"searched_work_count": len(works), "missing_part_count": len(work_ids) - len(works)}
    matched_works = set[tuple[str, int]]()
    for _, kind_works in iterate_groups(filter(len, works.to_batches()), ["kind"]):
        events = corpus.read_events(chunk_index, search.event_columns, kind_works)
        for matches in search.iterate_matches(kind_works, events):
            previous_count = len(matched_works)
            sources, numbers = matches["source"].to_pylist(), matches["work"].to_pylist()
            matched_works.update(zip(sources, numbers, strict=True))
            yield {
                "matches": matches.serialize().to_pybytes(),
                "match_count": len(matches),
                "work_count": len(matched_works) - previous_count,
                "byte_count": matches.nbytes,
            }


def _fetch_matches(blocks: Dataset, byte_count: int) -> Batches:
    """Yield the matches in order, with about `_FETCH_BYTES` of them in the driver at a time."""
    if byte_count:
        for batch in blocks.iterate_sorted(["chunk", "block"], 1 + byte_count // _FETCH_BYTES):
            for serialized in batch["matches"].drop_null():
                yield pa.ipc.read_record_batch(serialized.as_py(), MATCH_SCHEMA)
