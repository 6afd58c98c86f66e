"""Calls each command with the parsed options, and prints its outcome."""

import logging
import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from notegram import config
from notegram.cli import summaries, terminal
from notegram.cli.messages import print_notice, replace_unprintable
from notegram.corpus.manifest import Corpus
from notegram.session import Engine
from notegram.storage import filesystem, parquet
lazy from notegram.commands import (
    duplicates,
    find,
    ingest,
    report,
    runner,
    status,
    study,
    study_file,
)
lazy from notegram.commands.analysis import Analysis
lazy from notegram.report.result_reader import StoredResult

# matplotlib logs warnings when it builds its font cache or finds no writable directory for it.
logging.getLogger("matplotlib").setLevel(logging.ERROR)


@contextmanager
def _open_engine(options: Namespace) -> Iterator[Engine]:
    with Engine(options.master, options.partitions) as engine, terminal.show_progress(engine):
        yield engine


def run_ingest(options: Namespace) -> None:
    ingest_config = config.IngestConfig.from_options(vars(options))
    previous_corpus = Corpus.open_or_empty(options.out)
    with _open_engine(options) as engine:
        corpus = ingest.ingest(engine, options.inputs, options.out, ingest_config)
    summaries.print_corpus_summary(corpus)
    summaries.print_failures(corpus)
    terminal.print_message(f"The corpus is in {options.out}")
    summaries.print_replacement_notice(previous_corpus, corpus)


def print_status(options: Namespace) -> None:
    with Engine() as engine:
        corpus = duplicates.ensure_duplicate_groups(engine, Corpus.open(options.corpus))
    summaries.print_corpus_summary(corpus)
    summaries.print_corpus_status(status.get_corpus_status(corpus))


def print_duplicates(options: Namespace) -> None:
    with _open_engine(options) as engine:
        table = duplicates.list_duplicates(engine, Corpus.open(options.corpus))
    _print_csv(table.to_reader())


def _print_csv(reader: pa.RecordBatchReader) -> None:
    sys.stdout.buffer.write(parquet.format_csv_header(reader.schema.names))
    sys.stdout.buffer.writelines(map(parquet.format_csv_rows, reader))
    sys.stdout.flush()


def run_analysis(analysis: Analysis[Any], options: Namespace) -> None:
    analysis_config = analysis.config_type.from_options(vars(options))
    ingest_config = config.IngestConfig.from_options(vars(options))
    runner.check_input_paths(analysis_config)
    runner.check_output_directory(analysis, options.out)
    with _open_engine(options) as engine:
        corpus = ingest.resolve_corpus(engine, options.inputs, options.out, ingest_config)
        summaries.print_corpus_summary(corpus)
        summaries.print_failures(corpus)
        record = runner.run_analysis(
            analysis, engine, corpus, options.out, analysis_config, ingest_config, keep_report=True
        )
    summaries.print_result(StoredResult(filesystem.resolve_uri(options.out), record, options.show))
    write_report(options)


def run_find(options: Namespace) -> None:
    find_config = config.Find.from_options(vars(options))
    ingest_config = config.IngestConfig.from_options(vars(options))
    with ExitStack() as resources:
        scratch_directory = resources.enter_context(TemporaryDirectory(prefix="notegram-"))
        engine = resources.enter_context(Engine(options.master, options.partitions))
        with terminal.show_progress(engine):
            corpus = ingest.resolve_corpus(
                engine, [options.corpus], scratch_directory, ingest_config
            )
            search = find.find_matches(engine, corpus, " ".join(options.pattern), find_config)
            matches = resources.enter_context(search)
        _print_csv(matches.reader)
        print(replace_unprintable(matches.format_summary()), file=sys.stderr)
        if failures := runner.describe_failures(corpus):
            print_notice(failures)


def run_study(options: Namespace) -> None:
    def print_result(title: str, result: StoredResult) -> None:
        terminal.print_message(f"\n{title}", style="bold")
        corpus = Corpus.open(result.record["corpus"]["location"])
        summaries.print_corpus_summary(corpus)
        summaries.print_failures(corpus)
        summaries.print_result(result)

    source_overrides = defaultdict[str, list[str]](list)
    for name, path in options.source:
        source_overrides[name].append(path)
    corpus_overrides = {name: True for name in ("prune", "overwrite") if getattr(options, name)}
    loaded_study = study_file.load_study(options.study, source_overrides, corpus_overrides)
    with _open_engine(options) as engine:
        study.run_study(engine, loaded_study, options.out, options.only, print_result)
    _print_output_directory(options)


def write_report(options: Namespace) -> None:
    report.run(options.out, options.show)
    _print_output_directory(options)


def _print_output_directory(options: Namespace) -> None:
    terminal.print_message(f"The results are in {options.out}: open report.html there.")
