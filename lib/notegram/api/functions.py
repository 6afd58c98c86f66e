"""The public functions. Their keyword arguments have the names of the commands' options."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from notegram import config
from notegram.api import inputs
from notegram.api.documentation import document_options
from notegram.api.inputs import Data
from notegram.api.options import (
    EntropyOptions,
    FindOptions,
    IngestOptions,
    Path,
    SurprisalOptions,
    ZipfOptions,
)
from notegram.api.results import AnalysisResult, SearchResult
from notegram.api.scratch import ScratchDirectory
from notegram.commands import ingest, registry, runner
from notegram.corpus.manifest import Corpus
from notegram.errors import NotegramError
from notegram.session import Engine
lazy from notegram.commands import find


@document_options(IngestOptions)
def ingest_corpus(
    sources: Path | Iterable[Path], output_directory: Path, **options: Unpack[IngestOptions]
) -> Corpus:
    """Parse scores into a corpus, or update it, as `notegram ingest` does.

    Args:
        sources: Files, directories and archives.
        output_directory: The corpus's directory.
    """
    values = _validate_options(options, IngestOptions)
    paths, ingest_config = inputs.list_paths(sources), config.IngestConfig.from_options(values)
    with _create_engine(values) as engine:
        corpus = ingest.ingest(engine, paths, os.fspath(output_directory), ingest_config)
    inputs.warn_about_failures(corpus)
    return corpus


def open_corpus(path: Path) -> Corpus:
    """Open a corpus that `ingest_corpus` or `notegram ingest` wrote.

    Args:
        path: The corpus's directory.
    """
    return Corpus.open(os.fspath(path))


@document_options(EntropyOptions, config.Entropy)
def compute_entropy(
    data: Data, *, labels: Iterable[Any] | None = None, **options: Unpack[EntropyOptions]
) -> AnalysisResult:
    """Compute conditional entropy and the predictive benefit of each n-gram order.

    Args:
        data: A corpus, paths, a note table, or sequences of strings or numbers.
        labels: The groups to compare: one label per path, or else one per work.
    """
    return _run_analysis("entropy", data, _validate_options(options, EntropyOptions), labels)


@document_options(ZipfOptions, config.Zipf)
def compute_zipf(
    data: Data, *, labels: Iterable[Any] | None = None, **options: Unpack[ZipfOptions]
) -> AnalysisResult:
    """Fit Zipf's and Heaps' laws to each work and to the pooled works.

    Args:
        data: A corpus, paths, a note table, or sequences of strings or numbers.
        labels: The groups to compare: one label per path, or else one per work.
    """
    return _run_analysis("zipf", data, _validate_options(options, ZipfOptions), labels)


@document_options(SurprisalOptions, config.Surprisal)
def compute_surprisal(
    data: Data, *, train: Data | None = None, **options: Unpack[SurprisalOptions]
) -> AnalysisResult:
    """Compute each note's information content, and the entropy of its prediction.

    Args:
        data: A corpus, paths, a note table, or sequences of strings or numbers.
        train: Data of the same kind to train on, instead of cross-validating.
    """
    values = _validate_options(options, SurprisalOptions)
    return _run_analysis("surprisal", data, values, training_data=train)


@document_options(FindOptions, config.Find)
def find_pattern(data: Data, pattern: str, **options: Unpack[FindOptions]) -> SearchResult:
    """Find every occurrence of a melody, a g-chord, a run of notes, words or tokens.

    Args:
        data: A corpus, paths, a note table, or sequences of strings or numbers.
        pattern: As for `notegram find`, such as "C4 D4 E4", "+2 +2" or "V7 I".
    """
    values = _validate_options(options, FindOptions)
    find_config = config.Find.from_options(values)
    scratch = ScratchDirectory(values.get("scratch_directory"))
    with _create_engine(values) as engine:
        ingest_config = config.IngestConfig.from_options(values)
        corpus = inputs.load_corpus(engine, data, scratch.uri, ingest_config)
        with find.find_matches(engine, corpus, pattern, find_config) as matches:
            return SearchResult(matches.reader.read_all(), matches.format_summary())


def _run_analysis(
    name: str,
    data: Data,
    options: dict[str, Any],
    labels: Iterable[Any] | None = None,
    training_data: Data | None = None,
) -> AnalysisResult:
    analysis = registry.ANALYSES[name].load()
    scratch = ScratchDirectory(options.get("scratch_directory"))
    if labels is not None:
        options.setdefault("by", inputs.LABEL_COLUMN)
    with _create_engine(options) as engine:
        if training_data is not None:
            directory, defaults = f"{scratch.uri}/train", config.IngestConfig()
            options["train"] = [inputs.load_corpus(engine, training_data, directory, defaults).uri]
        analysis_config = analysis.config_type.from_options(options)
        ingest_config = config.IngestConfig.from_options(options)
        corpus = inputs.load_corpus(
            engine, data, scratch.uri, ingest_config, labels, options.get("by")
        )
        record = runner.run_analysis(analysis, engine, corpus, scratch.uri, analysis_config)
    return AnalysisResult(analysis, record, scratch)


def _validate_options(options: Mapping[str, Any], options_type: type) -> dict[str, Any]:
    """Reject unknown keywords, drop those that are None, and convert paths to strings."""
    known_names = list(options_type.__annotations__)
    for name in options.keys() - known_names:
        raise NotegramError(f"unknown option {name!r}; {config.suggest_choice(name, known_names)}")
    return {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in options.items()
        if value is not None
    }


def _create_engine(options: Mapping[str, Any]) -> Engine:
    return Engine(options.get("master"), options.get("partitions"))
