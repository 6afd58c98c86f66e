"""What defines an analysis, and what it receives while it runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from notegram.commands.results import ResultWriter
from notegram.config import AnalysisConfig, Config, IngestConfig
from notegram.corpus.manifest import Corpus
from notegram.corpus.selection import Selection, TokenCounter, get_work_filter
from notegram.execution.executor import Executor
from notegram.report.html import Chapter, Table
from notegram.report.result_reader import StoredResult
from notegram.session import Engine
lazy from notegram.commands import duplicates, ingest


class TerminalWarning(str):
    """A line of a terminal summary that is highlighted."""

    __slots__ = ()


@dataclass(frozen=True, kw_only=True)
class Analysis[ConfigType: AnalysisConfig]:
    """An analysis. `registry.register_analysis` adds it to the CLI, study files and the report."""

    name: str
    """Its subcommand, its table in a study file, and its key in `run.json`."""
    config_type: type[ConfigType]
    compute: Callable[[AnalysisContext, ConfigType], dict[str, Any]]
    """Adds results to `context.results`, and returns entries for its record in `run.json`."""
    table_names: Sequence[str]
    """The tables that it may write. Each is exported as `<name>.csv`."""
    other_paths: Sequence[str] = ()
    """The other files and directories that it may write, apart from `<name>_works`."""
    build_chapter: Callable[[StoredResult], Chapter]
    build_summary: Callable[[StoredResult], Sequence[str | Table]]
    """Returns the lines and tables that the terminal shows."""
    crossover_note_count: int
    """The corpus size at which Spark, on two cores, becomes faster than running in process."""
    published_type: type[Config] | None = None
    """The model of the `published` table in a study file."""
    checkpoint_version: int | None = None
    """If set, staged files survive a failed run. Increment it when their content changes."""


class AnalysisContext:
    """The inputs and outputs of one run of an analysis."""

    def __init__(
        self,
        analysis: Analysis[Any],
        engine: Engine,
        corpus: Corpus,
        config: AnalysisConfig,
        results: ResultWriter,
        ingest_config: IngestConfig | None = None,
    ) -> None:
        self.engine, self.corpus, self.results = engine, corpus, results
        self._analysis, self._config = analysis, config
        self._ingest_config = ingest_config or IngestConfig()
        self._executor: Executor | None = None
        self._selection: Selection | None = None

    def resolve_corpus(self, inputs: Sequence[str], name: str) -> Corpus:
        """Open a second corpus, or ingest `inputs` into the output directory's `<name>/corpus`."""
        shared_options = self._ingest_config.model_dump(include={"timeout", "prune", "overwrite"})
        config = IngestConfig(**shared_options)
        directory = f"{self.results.output_directory}/{name}"
        corpus = ingest.resolve_corpus(self.engine, inputs, directory, config)
        return duplicates.ensure_duplicate_groups(self.engine, corpus)

    def get_executor(self, extra_note_count: int = 0, sql_option: str | None = None) -> Executor:
        """Return the executor of this run, which the first call chooses.

        Args:
            extra_note_count: The size of any input besides `corpus`.
            sql_option: The name of a SQL option besides `--where` and `--by`, if one is set.
        """
        if self._executor is None:
            self._executor = self.engine.choose_executor(
                self.corpus.event_count + extra_note_count,
                self._analysis.crossover_note_count,
                get_work_filter(self.corpus, self._config).sql_option or sql_option,
            )
        return self._executor

    def select_works(
        self,
        excluded_kinds: Mapping[str, str] | None = None,
        count_tokens: TokenCounter | None = None,
    ) -> Selection:
        """Select the works to analyse, and add the decisions to the results as `<name>_works/`.

        The parameters are those of `Selection.from_corpus`.
        """
        executor, directory_name = self.get_executor(), f"{self._analysis.name}_works"
        self.engine.activity = "Selecting works"
        directory = self.results.get_staging_uri(directory_name)
        self._selection = Selection.from_corpus(
            executor, self.corpus, self._config, directory, excluded_kinds, count_tokens
        )
        self.results.add_parts(directory_name, self._selection.part_names)
        return self._selection

    def build_record(self) -> dict[str, Any]:
        """Return the entries of `run.json` that every analysis has."""
        assert self._selection, "compute must call select_works"
        executor = self._selection.executor
        return {
            "settings": self._config.model_dump(),
            "seed": self._config.seed,
            "executor": {"name": executor.name, "reason": executor.reason},
        } | self._selection.build_record()
