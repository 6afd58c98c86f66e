"""`notegram run`: every corpus and analysis of a study, with one report."""

from collections.abc import Callable, Sequence
from typing import Any

from notegram import __version__
from notegram.commands import ingest, report
from notegram.commands.results import REPORT_FILE, REPORT_PRODUCER, RUN_FILE, read_run_file
from notegram.commands.runner import check_input_paths, check_output_directory, run_analysis
from notegram.commands.study_file import Study, StudyCorpus
from notegram.errors import NotegramError
from notegram.ingest import discovery
from notegram.report.result_reader import StoredResult
from notegram.session import Engine
from notegram.storage import filesystem
from notegram.storage.transaction import OutputDirectory, lock_output_directory

_STUDY_PRODUCER = "study"


def run_study(
    engine: Engine,
    study: Study,
    output_directory: str,
    only: Sequence[str] = (),
    on_result: Callable[[str, StoredResult], None] | None = None,
) -> None:
    """Run the analyses of `study`, and write its report.

    Args:
        engine: Provides the executors.
        study: From `study_file.load_study`.
        output_directory: Gets one subdirectory per corpus.
        only: The names of the corpora to run; by default all. Stored results of the others stay.
        on_result: Called with the corpus's title and the result after each analysis.
    """
    study.check_corpus_names(only)
    corpora = [corpus for corpus in study.corpora if not only or corpus.config.name in only]
    for corpus in corpora:
        _check_sources_exist(corpus)
    with lock_output_directory(filesystem.resolve_uri(output_directory)) as output:
        output.check_writable([RUN_FILE, REPORT_FILE])
        output.check_unmodified([REPORT_PRODUCER])
        if "analyses" in read_run_file(output.uri):
            raise NotegramError(
                f"{output.uri} holds the results of a single corpus; choose another --out"
            )
        for config, analyses in corpora:
            for analysis, analysis_config in analyses:
                check_input_paths(analysis_config)
                check_output_directory(analysis, f"{output.uri}/{config.name}")
        for config, analyses in corpora:
            directory = f"{output.uri}/{config.name}"
            stored_corpus = ingest.resolve_corpus(engine, config.sources, directory, config)
            for analysis, analysis_config in analyses:
                record = run_analysis(
                    analysis,
                    engine,
                    stored_corpus,
                    directory,
                    analysis_config,
                    config,
                    keep_report=True,
                )
                if on_result:
                    on_result(config.title or config.name, StoredResult(directory, record))
        skipped_names = _publish_run_file(output, study, corpora, keep_others=bool(only))
    engine.activity = "Drawing the report"
    report.write_report(output_directory, skipped_names=skipped_names)


def _check_sources_exist(corpus: StudyCorpus) -> None:
    try:
        discovery.resolve_sources(corpus.config.sources)
    except NotegramError as error:
        raise NotegramError(
            f"{error}; pass --source {corpus.config.name}=PATH, or choose other corpora with --only"
        ) from None


def _publish_run_file(
    output: OutputDirectory, study: Study, completed: list[StudyCorpus], keep_others: bool
) -> set[str]:
    """List the `completed` corpora in `run.json`, and return the names of the others it lists."""
    stored_entries = read_run_file(output.uri).get("corpora", []) if keep_others else []
    new_entries = [config.model_dump(include={"name", "title", "show"}) for config, _ in completed]
    entries = {entry["name"]: entry for entry in [*stored_entries, *new_entries]}
    study_order = {corpus.config.name: index for index, corpus in enumerate(study.corpora)}
    names = sorted(entries, key=lambda name: study_order.get(name, len(study_order)))
    run_file: dict[str, Any] = {"version": __version__, "analysis": "study", "title": study.title}
    run_file |= {"corpora": [entries[name] for name in names]}
    filesystem.write_json(f"{output.get_staging_directory(_STUDY_PRODUCER)}/{RUN_FILE}", run_file)
    output.publish_files(_STUDY_PRODUCER, "", [RUN_FILE])
    return entries.keys() - {entry["name"] for entry in new_entries}
