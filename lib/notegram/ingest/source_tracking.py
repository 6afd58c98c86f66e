"""Detecting that an ingest would remove a whole source from a corpus."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import pyarrow.compute as pc

from notegram.corpus.manifest import Corpus, CorpusSource
from notegram.ingest import entries
from notegram.storage import parquet


def select_sources_with_works(
    sources: list[CorpusSource], table_uris: Iterable[str]
) -> list[CorpusSource]:
    """Return those of `sources` that have a work in the `sources` tables at `table_uris`."""
    unseen_names = {source.name for source in sources}
    for uri in table_uris:
        if not unseen_names:
            break
        table = parquet.read_table(uri, ["source", "works"]).filter(pc.field("works") > 0)
        for name in table["source"].to_pylist():
            unseen_names.difference_update(_iterate_prefixes(name))
    return [source for source in sources if source.name not in unseen_names]


def find_omitted_sources(previous: Corpus, sources: list[CorpusSource]) -> list[str]:
    """Return the sources of `previous` that `sources` omits, if it names no new one.

    This needs no reading. With a new source, which may be a moved one, the result is empty.
    """
    if not {source.uri for source in sources} <= {source.uri for source in previous.sources}:
        return []
    prefixes = {source.uri: source.name for source in sources}
    return [old.uri for old in previous.sources if _rename_source(old, prefixes) is None]


def find_removed_sources(
    previous: Corpus, sources: list[CorpusSource], table_uris: list[str]
) -> list[str]:
    """Return the sources of `previous` that have no counterpart in the updated corpus.

    A source remains if its URI still yields a work, or if most of its files are present with the
    same content, as after it was moved or archived.

    Args:
        previous: The corpus that is being updated.
        sources: The sources of this ingest.
        table_uris: The `sources` tables of the updated corpus.
    """
    old_sources = previous.sources or _infer_sources(previous)
    prefixes = {source.uri: source.name for source in sources}
    renamed = [
        CorpusSource(old.uri, name)
        for old in old_sources
        if (name := _rename_source(old, prefixes)) is not None
    ]
    remaining_uris = {source.uri for source in select_sources_with_works(renamed, table_uris)}
    candidates = [old for old in old_sources if old.uri not in remaining_uris]
    if not candidates:
        return []
    new_hashes = np.concatenate([_read_content_hashes(uri) for uri in table_uris])
    old_hashes: dict[str, list[int]] = {old.name: [] for old in candidates}
    for file in _iterate_files_with_works(previous):
        for name in old_hashes.keys() & _iterate_prefixes(file["source"]):
            old_hashes[name].append(_truncate_digest(file["digest"]))
    return [
        old.uri
        for old in candidates
        if 2 * np.isin(old_hashes[old.name], new_hashes).sum() <= len(old_hashes[old.name])
    ]


def _iterate_prefixes(name: str) -> Iterator[str]:
    """Yield `name` and each of its parents, ending with the empty string."""
    yield name
    while name:
        name = name.rpartition("/")[0]
        yield name


def _rename_source(old: CorpusSource, prefixes: dict[str, str]) -> str | None:
    """Return the name of `old` under the new source that contains it, or None if none does."""
    for uri in _iterate_prefixes(old.uri):
        if uri in prefixes:
            return f"{prefixes[uri]}{entries.normalize_name(old.uri[len(uri) :])}".lstrip("/")
    return None


def _infer_sources(corpus: Corpus) -> list[CorpusSource]:
    """Derive the sources of a format 1 corpus from `source`, which ends with `path`."""
    names = {
        "/".join(file["source"].split("/")[: -len(file["path"].split("/"))])
        for file in _iterate_files_with_works(corpus)
    }
    return [CorpusSource(name or "its previous source", name) for name in sorted(names)]


def _iterate_files_with_works(corpus: Corpus) -> Iterator[dict[str, str]]:
    for index in range(len(corpus.chunks)):
        with suppress(parquet.CorruptFileError):  # this ingest may be the repair
            table = corpus.read_table("sources", index, ["source", "path", "digest", "works"])
            yield from table.filter(pc.field("works") > 0).to_pylist()


def _read_content_hashes(table_uri: str) -> np.ndarray:
    file_digests = parquet.read_table(table_uri, ["digest"])["digest"].drop_null().to_pylist()
    return np.array([_truncate_digest(digest) for digest in file_digests], np.int64)


def _truncate_digest(digest: str) -> int:
    return int(digest[:15], 16)
