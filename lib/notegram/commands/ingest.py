"""`notegram ingest`: bring a corpus up to date with its sources."""

from collections.abc import Sequence

from notegram.config import IngestConfig
from notegram.corpus import schemas
from notegram.corpus.manifest import MANIFEST, PRODUCER, Corpus, CorpusSource, is_corpus_directory
from notegram.errors import NotegramError
from notegram.ingest import discovery, entries, source_tracking
from notegram.session import Engine
from notegram.storage import filesystem, parquet
from notegram.storage.transaction import lock_output_directory
lazy from notegram.ingest.pipeline import IngestPipeline

_RESERVED_NAMES = (MANIFEST, *schemas.TABLE_SCHEMAS, "duplicates")
_MAX_NAMED_SOURCES = 3
_OVERWRITE_ADVICE = "choose another --out, or pass --overwrite to replace it and delete its results"
_PRUNE_ADVICE = "name every source and check that it is mounted, or pass --prune to remove them"


def resolve_corpus(
    engine: Engine, inputs: Sequence[str], output_directory: str, config: IngestConfig | None = None
) -> Corpus:
    """Return the corpus for an analysis. Call it before locking `output_directory`.

    Args:
        engine: Chooses where the files are read.
        inputs: One corpus, or sources to ingest into `output_directory/corpus`.
        output_directory: The directory of the analysis's results.
        config: How to read sources. With `overwrite`, they may replace other sources, and the
            results of the replaced corpus are deleted.
    """
    config = config or IngestConfig()
    directories = (root.uri for root in discovery.resolve_sources(inputs) if root.is_directory)
    if corpus_uri := next(filter(is_corpus_directory, directories), None):
        if len(inputs) > 1:
            raise NotegramError(f"{corpus_uri} is a corpus, so it must be the only input")
        for name in ("format", "encoding", "metadata"):
            if getattr(config, name):
                raise NotegramError(f"--{name} applies to sources: pass it to `notegram ingest`")
        return _require_works(Corpus.open(inputs[0]))
    results_uri = filesystem.resolve_uri(output_directory)
    advice = None if config.overwrite else _OVERWRITE_ADVICE
    return _update_corpus(engine, inputs, f"{results_uri}/corpus", config, advice, results_uri)


def copy_corpus(corpus: Corpus, output_directory: str, overwrite: bool = False) -> Corpus:
    """Publish a copy of `corpus` as `output_directory/corpus`, and return the copy.

    Args:
        corpus: The corpus to copy.
        output_directory: The directory of an analysis's results, which must not be locked.
        overwrite: Whether to replace a different corpus and delete its results.
    """
    results_uri = filesystem.resolve_uri(output_directory)
    with lock_output_directory(f"{results_uri}/corpus") as output:
        previous = Corpus.open_or_empty(output.uri)
        if previous.revision == corpus.revision:
            return previous
        if previous.chunks and not overwrite:
            raise NotegramError(f"{output.uri} is a different corpus: {_OVERWRITE_ADVICE}")
        output.check_writable(_RESERVED_NAMES)
        names = corpus.list_file_paths()
        staging_directory = output.get_staging_directory(PRODUCER)
        for name in names:
            content = filesystem.read_bytes(f"{corpus.uri}/{name}")
            filesystem.write_bytes(f"{staging_directory}/{name}", content)
        if previous.chunks:
            _remove_results(results_uri)
        output.publish_files(PRODUCER, "", names)
    return Corpus.open(output.uri)


def _remove_results(results_uri: str) -> None:
    with lock_output_directory(results_uri) as results:
        results.remove_published_files()


def ingest(
    engine: Engine, sources: Sequence[str], out: str, reading: IngestConfig | None = None
) -> Corpus:
    """Make `out` the corpus of `sources`, reading only the files that it does not have yet.

    Args:
        engine: Chooses where the files are read.
        sources: Paths or URIs of files, directories and archives.
        out: The directory of the corpus.
        reading: How to read the sources. Without `prune`, stored metadata is kept, and removing
            a whole source is an error.
    """
    config = reading or IngestConfig()
    advice = None if config.prune else _PRUNE_ADVICE
    return _update_corpus(engine, sources, filesystem.resolve_uri(out), config, advice)


def _update_corpus(
    engine: Engine,
    paths: Sequence[str],
    corpus_uri: str,
    config: IngestConfig,
    refusal_advice: str | None,
    results_uri: str | None = None,
) -> Corpus:
    """Ingest `paths` into `corpus_uri`.

    Removing a source is refused with `refusal_advice`. If that is None, the source is removed
    together with the results in `results_uri`.
    """
    roots = discovery.resolve_sources(paths)
    csv_uri = discovery.resolve_sources([config.metadata])[0].uri if config.metadata else None
    if filesystem.resolve_links(corpus_uri) in (filesystem.resolve_links(r.uri) for r in roots):
        raise NotegramError(f"{corpus_uri} is both a source and the output: choose another --out")
    names = discovery.get_source_prefixes(roots)
    sources = [CorpusSource(root.uri, name) for root, name in zip(roots, names, strict=True)]
    with lock_output_directory(corpus_uri) as output:
        output.check_writable(_RESERVED_NAMES)
        pipeline = IngestPipeline(engine, output, config)
        previous = pipeline.previous
        _check_removal(
            previous, source_tracking.find_omitted_sources(previous, sources), refusal_advice
        )
        if csv_uri or not config.prune:
            pipeline.prepare_metadata(csv_uri)
        locations = pipeline.read_sources(roots)
        table_uris = [location.get_table_uri("sources") for location in locations]
        if not any(location.chunk.work_count for location in locations):
            # A corpus of failures is published for `notegram status`, but replaces no works.
            has_failures = any("failed" in location.chunk.file_counts for location in locations)
            if previous.get_summary()["works"] or not has_failures:
                raise _explain_no_works(table_uris)
        removed = source_tracking.find_removed_sources(previous, sources, table_uris)
        _check_removal(previous, removed, refusal_advice)
        if removed and results_uri and not csv_uri and len(removed) >= len(previous.sources):
            pipeline.discard_metadata()  # it describes other music
        corpus = pipeline.stage_corpus(locations, sources)
        if removed and results_uri:
            _remove_results(results_uri)
        pipeline.publish_corpus(corpus, locations)
    return _require_works(corpus)


def _check_removal(corpus: Corpus, removed_sources: list[str], advice: str | None) -> None:
    if removed_sources and advice:
        names = ", ".join(removed_sources[:_MAX_NAMED_SOURCES])
        if len(removed_sources) > _MAX_NAMED_SOURCES:
            names += f" and {len(removed_sources) - _MAX_NAMED_SOURCES} more"
        raise NotegramError(f"the corpus {corpus.uri} would lose all works of {names}: {advice}")


def _require_works(corpus: Corpus) -> Corpus:
    if not any(chunk.work_count for chunk in corpus.chunks):
        paths = (chunk.get_table_path("sources") for chunk in corpus.chunks)
        raise _explain_no_works([f"{corpus.uri}/{path}" for path in paths])
    return corpus


def _explain_no_works(table_uris: list[str]) -> NotegramError:
    """Return an error with the most informative message in the first of the `sources` tables."""
    if not table_uris:
        return NotegramError("the sources contain no files")
    row = min(
        parquet.read_table(table_uris[0]).to_pylist(),
        key=lambda row: (row["status"] != "failed", row["message"] == entries.NOT_A_SCORE),
    )
    return NotegramError(f"no score could be read; for example, {row['source']}: {row['message']}")
