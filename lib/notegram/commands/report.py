"""`notegram report`: renders the page and the figures from stored results, without Spark."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from notegram.commands import registry
from notegram.commands.result_migration import migrate_result
from notegram.commands.results import REPORT_FILE, REPORT_PRODUCER, RUN_FILE, read_run_file
from notegram.corpus.manifest import MANIFEST, Corpus
from notegram.corpus.selection import describe_corpus
from notegram.errors import NotegramError
from notegram.report import formatting, html, plotting, study, works
from notegram.report.html import Chapter
from notegram.report.result_reader import StoredResult
from notegram.storage import filesystem
from notegram.storage.transaction import STATE_DIRECTORY, OutputDirectory, lock_output_directory
lazy from notegram.report import figure_export

_CORPUS_VERSION_KEYS = ("fingerprint", "works", "notes", "revision")


def run(out: str, show: Sequence[str] = ()) -> None:
    """Replace `report.html` and `figures/` in an output directory.

    Args:
        out: The output directory of an analysis or of a study.
        show: Substrings of the names of the works and groups to plot.
    """
    write_report(out, show)


def write_report(
    output_directory: str, show: Sequence[str] = (), skipped_names: Collection[str] = ()
) -> None:
    """Like `run`. A study's corpora in `skipped_names` keep their own reports."""
    with plotting.apply_style(), _lock_results(filesystem.resolve_uri(output_directory)) as output:
        run_file = read_run_file(output.uri)
        if "corpora" not in run_file:
            results = _open_results(output, show)
            chapters = list(map(build_chapter, results))
            _publish_report(
                output, chapters, html.render_page(_build_title(results, chapters), chapters)
            )
            return
        corpora = [
            _report_corpus(output.uri, entry, show, publish=entry["name"] not in skipped_names)
            for entry in run_file["corpora"]
        ]
        comparison = study.build_comparison(corpora)
        page = study.render_study_page(run_file["title"] or "Study", comparison, corpora)
        _publish_report(output, comparison, page)


def build_chapter(result: StoredResult) -> Chapter:
    """Return the chapter of `result`. Call it within `plotting.apply_style()`."""
    chapter = registry.ANALYSES[result.name].load().build_chapter(result)
    return replace(chapter, findings=[_describe_corpus_change(result), *chapter.findings])


def _report_corpus(
    study_directory: str, entry: dict[str, Any], show: Sequence[str], publish: bool
) -> study.CorpusReport:
    title = entry["title"] or entry["name"]
    with _lock_results(f"{study_directory}/{entry['name']}") as output:
        results = _open_results(output, [*entry["show"], *show])
        chapters = list(map(build_chapter, results))
        if publish:
            _publish_report(output, chapters, html.render_page(title, chapters))
    return study.CorpusReport(entry["name"], title, results, chapters)


def _lock_results(directory: str) -> AbstractContextManager[OutputDirectory]:
    # Locking writes to the directory, which may not be notegram's.
    markers = (f"{directory}/{name}" for name in (RUN_FILE, STATE_DIRECTORY))
    if not any(map(filesystem.get_file_info, markers)):
        raise _make_no_results_error(directory)
    return lock_output_directory(directory)


def _open_results(output: OutputDirectory, show: Sequence[str]) -> list[StoredResult]:
    records = read_run_file(output.uri).get("analyses", {})
    if not (names := [name for name in registry.ANALYSES if name in records]):
        raise _make_no_results_error(output.uri)
    migrated = (migrate_result(output, records[name]) for name in names)
    return [StoredResult(output.uri, record, list(show)) for record in migrated]


def _make_no_results_error(directory: str) -> NotegramError:
    return NotegramError(
        f"{directory} has no results to report; pass the --out directory of "
        f"notegram {', '.join(registry.ANALYSES)} or run"
    )


def _build_title(results: list[StoredResult], chapters: list[Chapter]) -> str:
    topics = formatting.format_list(chapter.body.title for chapter in chapters)
    descriptions = set(map(works.describe_used_works, results))
    return f"{topics} in {descriptions.pop()}" if len(descriptions) == 1 else topics


def _describe_corpus_change(result: StoredResult) -> str:
    """Return a warning for each input corpus that has changed since the analysis, or ""."""
    corpora = {"corpus": (result.record["corpus"], "corpus")}
    if "training" in result.record:
        corpora["training corpus"] = (result.record["training"]["corpus"], "train/corpus")
    changed = [
        role
        for role, (stored, nested_path) in corpora.items()
        if _has_changed(stored, result.directory, nested_path)
    ]
    if not changed:
        return ""
    return (
        f"The {formatting.format_list(changed)} changed after this analysis ran, so these results"
        f" describe an earlier version. Run notegram {result.name} again to update them."
    )


def _has_changed(stored: dict[str, Any], output_directory: str, nested_path: str) -> bool:
    """Compare a corpus's description in `run.json` with the corpus, if that can be found."""
    # The output directory may have been moved together with a corpus inside it.
    for uri in (stored["location"], f"{output_directory}/{nested_path}"):
        if filesystem.get_file_info(f"{uri}/{MANIFEST}"):
            current = describe_corpus(Corpus.open(uri))
            return any(current[key] != stored[key] for key in _CORPUS_VERSION_KEYS if key in stored)
    return False


def _publish_report(output: OutputDirectory, chapters: list[Chapter], page: bytes) -> None:
    contents = {}
    for block in (block for chapter in chapters for block in chapter.figures):
        contents[f"figures/{block.name}.png"] = block.png
        contents[f"figures/{block.name}.pdf"] = figure_export.render_pdf(block.figure)
    contents[REPORT_FILE] = page
    for path, content in contents.items():
        filesystem.write_bytes(f"{output.get_staging_directory(REPORT_PRODUCER)}/{path}", content)
    output.publish_files(REPORT_PRODUCER, "", list(contents))
