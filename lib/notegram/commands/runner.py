"""Runs an analysis: locks the output directory, checks it, computes, and publishes."""

import uuid
from typing import Any

from notegram import digests
from notegram.commands.analysis import Analysis, AnalysisContext
from notegram.commands.duplicates import ensure_duplicate_groups
from notegram.commands.results import (
    REPORT_FILE,
    REPORT_PRODUCER,
    RUN_FILE,
    ResultWriter,
    read_run_file,
)
from notegram.commands.status import list_failures
from notegram.config import AnalysisConfig, IngestConfig
from notegram.corpus.manifest import Corpus
from notegram.errors import NotegramError
from notegram.ingest import discovery
from notegram.report.result_reader import get_table_path
from notegram.session import Engine
from notegram.storage import filesystem
from notegram.storage.transaction import STATE_DIRECTORY, OutputDirectory, lock_output_directory


def run_analysis[ConfigType: AnalysisConfig](
    analysis: Analysis[ConfigType],
    engine: Engine,
    corpus: Corpus,
    output_directory: str,
    config: ConfigType,
    ingest_config: IngestConfig | None = None,
    keep_report: bool = False,
) -> dict[str, Any]:
    """Replace the results of `analysis` in `output_directory`, and return its `run.json` record.

    Args:
        analysis: What to compute.
        engine: Provides the executor.
        corpus: The works to analyse.
        output_directory: A local path or URI.
        config: The analysis's options.
        ingest_config: Its `overwrite` and `prune` apply to any further corpus that is ingested.
        keep_report: Whether to keep the outdated report, because the caller will replace it.
    """
    staging_key = uuid.uuid4().hex
    if analysis.checkpoint_version is not None:
        inputs = analysis.checkpoint_version, config.model_dump(), corpus.to_manifest()
        staging_key = digests.hash_values(*inputs)
    with lock_output_directory(filesystem.resolve_uri(output_directory)) as output:
        check_results_replaceable(analysis, output)
        corpus = ensure_duplicate_groups(engine, corpus)
        results = ResultWriter(output, analysis.name, staging_key)
        context = AnalysisContext(analysis, engine, corpus, config, results, ingest_config)
        entries = analysis.compute(context, config)
        return results.publish_results(context.build_record() | entries, keep_report)


def describe_failures(corpus: Corpus) -> str:
    """Return one line on the files of `corpus` that could not be read, or "" if there are none."""
    failed_count = corpus.get_summary()["files"]["failed"]
    for source, message in list_failures(corpus, 1):
        return f"{failed_count:,} of the files could not be read, such as {source}: {message}"
    return ""


def check_input_paths(config: AnalysisConfig) -> None:
    """Raise before any work starts if an option of `config`, such as `train`, names no file."""
    for name in config.path_fields:
        paths = getattr(config, name) or []
        discovery.resolve_sources([paths] if isinstance(paths, str) else paths)


def check_output_directory(analysis: Analysis[Any], output_directory: str) -> None:
    """Raise before any source is ingested if `run_analysis` would refuse `output_directory`."""
    uri = filesystem.resolve_uri(output_directory)
    if filesystem.get_file_info(f"{uri}/{STATE_DIRECTORY}"):
        with lock_output_directory(uri) as output:
            check_results_replaceable(analysis, output)


def check_results_replaceable(analysis: Analysis[Any], output: OutputDirectory) -> None:
    """Raise if the results or the report would replace a file that the user wrote or edited."""
    output.check_writable(
        [
            *(RUN_FILE, REPORT_FILE, f"{analysis.name}_works", *analysis.other_paths),
            *(f"{name}.csv" for name in analysis.table_names),
            *map(get_table_path, analysis.table_names),
        ]
    )
    output.check_unmodified([REPORT_PRODUCER])
    if "corpora" in read_run_file(output.uri):
        raise NotegramError(f"{output.uri} holds the results of a study; choose another --out")
