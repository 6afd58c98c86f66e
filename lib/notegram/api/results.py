"""The objects that the public functions return."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, override

import pyarrow as pa
lazy from matplotlib.figure import Figure

from notegram.api.options import Path
from notegram.api.scratch import ScratchDirectory
from notegram.commands import ingest, runner
from notegram.commands.analysis import Analysis
from notegram.commands.results import RUN_FILE, publish_record
from notegram.config import suggest_choice
from notegram.corpus.manifest import Corpus
from notegram.errors import NotegramError
from notegram.report import html, plotting
from notegram.report.result_reader import StoredResult
from notegram.storage import filesystem, parquet
from notegram.storage.transaction import STATE_DIRECTORY, lock_output_directory
lazy from notegram.commands import report
lazy from notegram.report import matches

_MATCHES_FILE = "matches.csv"
_FIND_PRODUCER = "find"


class Result(ABC):
    """The tables, findings and figures of one call, with a display for notebooks."""

    @property
    @abstractmethod
    def tables(self) -> dict[str, pa.Table]:
        """The result tables, each under the stem of its CSV file, such as `entropy`."""

    @property
    def findings(self) -> list[str]:
        """The sentences that open the report."""
        return list(filter(None, self._chapter.findings))

    @property
    def figure_names(self) -> list[str]:
        """The names that `plot` accepts, which are the stems of the files in `figures/`."""
        return [block.name for block in self._chapter.figures]

    def plot(self, name: str | None = None, show: Sequence[str] = ()) -> Figure:
        """Return a new matplotlib figure.

        Args:
            name: One of `figure_names`; by default the first.
            show: Substrings of the names of the works and groups to plot, as for `--show`.
        """
        with plotting.apply_style():
            figures = {block.name: block.figure for block in self._build_chapter(show).figures}
            name = name or next(iter(figures), "")
            if name not in figures:
                raise NotegramError(f"no figure {name!r}; {suggest_choice(name, list(figures))}")
            figures[name].draw_without_rendering()  # creates the ticks while the style applies
        return figures[name]

    @abstractmethod
    def save(self, output_directory: Path, overwrite: bool = False) -> None:
        """Write the files that the command writes.

        Args:
            output_directory: A local path or URI, as for `--out`.
            overwrite: Whether to replace another corpus, and its results, in that directory.
        """

    @abstractmethod
    def _build_chapter(self, show: Sequence[str]) -> html.Chapter: ...

    @cached_property
    def _chapter(self) -> html.Chapter:
        with plotting.apply_style():
            return self._build_chapter(())

    def _repr_html_(self) -> str:
        return html.render_notebook_summary(self._chapter)

    def __repr__(self) -> str:
        return "\n".join([*self.findings, f"Tables: {', '.join(self.tables)}"])


class AnalysisResult(Result):
    """The result of an analysis. Its files are deleted with it, unless it is saved."""

    def __init__(
        self, analysis: Analysis[Any], record: dict[str, Any], scratch: ScratchDirectory
    ) -> None:
        self._analysis, self._record, self._scratch = analysis, record, scratch

    @property
    def record(self) -> dict[str, Any]:
        """Its entry in `run.json`: the settings, the executor, and the works used and left out."""
        return self._record

    @override
    @cached_property
    def tables(self) -> dict[str, pa.Table]:
        stored = StoredResult(self._scratch.uri, self._record)
        return {name: stored.read_table(name) for name in self._record["tables"]}

    @override
    def save(self, output_directory: Path, overwrite: bool = False) -> None:
        uri, name = filesystem.resolve_uri(output_directory), self._analysis.name
        with lock_output_directory(uri) as output:
            runner.check_results_replaceable(self._analysis, output)
        for subdirectory in ("", "/train"):
            corpus = Corpus.open_or_empty(f"{self._scratch.uri}{subdirectory}/corpus")
            if corpus.chunks:
                ingest.copy_corpus(corpus, f"{uri}{subdirectory}", overwrite)
        paths = list(_iterate_result_paths(self._scratch.uri))
        with lock_output_directory(uri) as output:
            for path in paths:
                content = filesystem.read_bytes(f"{self._scratch.uri}/{path}")
                filesystem.write_bytes(f"{output.get_staging_directory(name)}/{path}", content)
            record = _replace_prefix(self._record, self._scratch.uri, uri)
            publish_record(output, "", paths, record, keep_report=True)
        report.run(uri)

    @override
    def _build_chapter(self, show: Sequence[str]) -> html.Chapter:
        return report.build_chapter(StoredResult(self._scratch.uri, self._record, list(show)))


class SearchResult(Result):
    """The occurrences of a pattern, in the table `matches`."""

    def __init__(self, occurrences: pa.Table, summary: str) -> None:
        self._occurrences, self._summary = occurrences, summary

    @property
    @override
    def tables(self) -> dict[str, pa.Table]:
        return {"matches": self._occurrences}

    @override
    def save(self, output_directory: Path, overwrite: bool = False) -> None:
        with lock_output_directory(filesystem.resolve_uri(output_directory)) as output:
            uri = f"{output.get_staging_directory(_FIND_PRODUCER)}/{_MATCHES_FILE}"
            parquet.write_csv(uri, self._occurrences.column_names, [self._occurrences])
            output.publish_files(_FIND_PRODUCER, "", [_MATCHES_FILE])

    @override
    def _build_chapter(self, show: Sequence[str]) -> html.Chapter:
        return matches.build_chapter(self._occurrences, self._summary)


def _iterate_result_paths(directory: str, prefix: str = "") -> Iterator[str]:
    """Yield the relative path of each file that the analysis published, apart from `run.json`."""
    for child in filesystem.list_directory(directory):
        if (path := prefix + child.name) not in (STATE_DIRECTORY, RUN_FILE, "corpus", "train"):
            yield from (
                _iterate_result_paths(child.uri, f"{path}/") if child.is_directory else [path]
            )


def _replace_prefix(value: Any, old_prefix: str, new_prefix: str) -> Any:
    """Return a JSON `value` with `old_prefix` replaced at the start of every string."""
    if isinstance(value, dict):
        return {key: _replace_prefix(item, old_prefix, new_prefix) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace_prefix(item, old_prefix, new_prefix) for item in value]
    if isinstance(value, str) and value.startswith(old_prefix):
        return new_prefix + value.removeprefix(old_prefix)
    return value
