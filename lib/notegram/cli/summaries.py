"""The terminal summaries of a corpus and of an analysis's results."""

from notegram.cli.messages import replace_unprintable
from notegram.cli.terminal import WARNING_STYLE, print_message, print_table
from notegram.commands import registry
from notegram.commands.status import CorpusStatus, list_failures
from notegram.corpus.manifest import Corpus
from notegram.report.formatting import format_count, join_sentences
from notegram.report.html import Table
lazy from notegram.commands.analysis import TerminalWarning
lazy from notegram.report import works
lazy from notegram.report.result_reader import StoredResult

_MAX_LISTED_FAILURES = 5
_MAX_LISTED_CAUSES = 200
_MAX_LISTED_GROUPS = 10


def print_corpus_summary(corpus: Corpus) -> None:
    """Print the size of `corpus`, its duplicates, and any metadata that did not join."""
    summary = corpus.get_summary()
    statuses = ", ".join(f"{n:,} {status}" for status, n in summary["files"].items() if n)
    nouns = "note", "word", "token"
    sizes = [format_count(n, noun) for noun in nouns if (n := summary[f"{noun}s"])]
    print_message(
        f"{format_count(summary['works'], 'work')} with {' and '.join(sizes) or 'no notes'}, "
        f"from {format_count(sum(summary['files'].values()), 'file')} ({statuses})."
    )
    if corpus.duplicate_count:
        print_message(
            f"Duplicates: {format_count(corpus.duplicate_count, 'work')} with the same notes as "
            "another (--distinct keeps one of each)."
        )
    if (corpus.near_duplicate_count or 0) > corpus.duplicate_count:
        print_message(
            f"Near-duplicates: {format_count(corpus.near_duplicate_count or 0, 'work')}, exact "
            "copies included (notegram duplicates lists them; --deduplicate keeps one of each)."
        )
    if corpus.metadata_warning:
        print_message(replace_unprintable(corpus.metadata_warning), WARNING_STYLE)
    unmatched_counts = corpus.unmatched_counts or {}
    if problems := [f"{n:,} × {problem}" for problem, n in unmatched_counts.items() if n]:
        print_message(
            f"Metadata: {', '.join(problems)}; see {corpus.uri}/unmatched.csv", WARNING_STYLE
        )


def print_failures(corpus: Corpus) -> None:
    """Print the first files that could not be read, and where to find all the causes."""
    for source, message in list_failures(corpus, _MAX_LISTED_FAILURES):
        print_message(replace_unprintable(f"Failed: {source}: {message}"), WARNING_STYLE)
    file_counts = corpus.get_summary()["files"]
    if file_counts["ok"] < sum(file_counts.values()):
        print_message(f"For the causes: notegram status {corpus.uri}")


def print_replacement_notice(previous_corpus: Corpus, corpus: Corpus) -> None:
    """Print the previous size of a corpus if ingest replaced or removed any of its chunks."""
    if {chunk.id for chunk in previous_corpus.chunks} - {chunk.id for chunk in corpus.chunks}:
        previous_size = format_count(previous_corpus.get_summary()["works"], "work")
        print_message(f"It had {previous_size} before, and now matches these sources exactly.")


def print_corpus_status(status: CorpusStatus) -> None:
    """Print the file counts by cause, and the work counts by each breakdown column."""
    causes = sorted(status.causes.items(), key=lambda item: (item[0][0], -item[1]))
    rows = [(*key, status.examples[key], f"{file_count:,}") for key, file_count in causes]
    print_table(Table("", ["Status", "Cause", "For example", "Files"], rows, 3), _MAX_LISTED_CAUSES)
    for column, work_counts in status.works.items():
        cells = [(value or "(none)", f"{n:,}") for value, n in work_counts.most_common()]
        print_table(Table("", [column.replace("_", " ").capitalize(), "Works"], cells, 1))


def print_result(result: StoredResult) -> None:
    """Print the counts of the used and excluded works, and the analysis's own summary."""
    used_works = f"Used {format_count(result.record['works_used'], 'work')}."
    print_message(join_sentences(used_works, works.describe_exclusions(result)))
    if exclusion_table := works.build_exclusion_table(result, _MAX_LISTED_GROUPS):
        print_table(exclusion_table)
    for item in registry.ANALYSES[result.name].load().build_summary(result):
        if isinstance(item, Table):
            print_table(item)
        elif item:
            print_message(item, WARNING_STYLE if isinstance(item, TerminalWarning) else None)
