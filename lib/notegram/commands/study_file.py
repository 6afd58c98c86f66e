"""Parses a study file: several corpora and their analyses, in TOML."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast, get_args

from pydantic import Field, ValidationError, create_model

from notegram.commands import registry
from notegram.commands.analysis import Analysis
from notegram.commands.results import REPORT_FILE, RUN_FILE
from notegram.config import AnalysisConfig, Config, IngestConfig, suggest_choice
from notegram.errors import NotegramError, ReadError
from notegram.readers.decoding import decode_bytes
from notegram.storage import filesystem

_RESERVED_NAMES = ("figures", REPORT_FILE, RUN_FILE)


class _StudyTable(Config):
    title: str | None = None
    corpus: list[dict[str, Any]] = Field(min_length=1)


class CorpusConfig(IngestConfig):
    """A `[[corpus]]` table, without its analyses."""

    path_fields = ("sources", *IngestConfig.path_fields)

    name: str = Field(pattern=r"^[^\W_][\w.-]*$")
    """The name of its directory in the study's output directory."""
    title: str | None = None
    sources: list[str] = Field(min_length=1)
    show: tuple[str, ...] = ()
    """Substrings of the names of the works that the report plots."""


class StudyCorpus(NamedTuple):
    config: CorpusConfig
    analyses: list[tuple[Analysis[Any], AnalysisConfig]]


class Study(NamedTuple):
    title: str | None
    corpora: list[StudyCorpus]

    def check_corpus_names(self, names: Sequence[str]) -> None:
        """Raise unless each of `names` is the name of a corpus."""
        known_names = [corpus.config.name for corpus in self.corpora]
        for name in names:
            if name not in known_names:
                suggestion = suggest_choice(name, known_names)
                raise NotegramError(f"the study has no corpus {name!r}; {suggestion}")


def load_study(
    path: str,
    source_overrides: Mapping[str, list[str]] | None = None,
    corpus_overrides: Mapping[str, Any] | None = None,
) -> Study:
    """Read and validate a study file.

    Args:
        path: The TOML file. Relative paths in it start from its directory.
        source_overrides: By corpus name, sources that replace those in the file.
        corpus_overrides: Values of `CorpusConfig` that apply to every corpus.
    """
    uri, source_overrides = filesystem.resolve_uri(path), source_overrides or {}
    try:
        document = tomllib.loads(decode_bytes(filesystem.read_bytes(uri)))
    except OSError as error:
        raise NotegramError(f"cannot open {path}: {filesystem.describe_os_error(error)}") from None
    except (tomllib.TOMLDecodeError, ReadError) as error:
        raise NotegramError(f"{path} is not valid TOML: {error}") from None
    try:
        study = _parse_study(document, filesystem.get_parent(uri))
    except NotegramError as error:
        raise NotegramError(f"{path}: {error}") from None
    study.check_corpus_names(list(source_overrides))
    for index, (config, analyses) in enumerate(study.corpora):
        sources = source_overrides.get(config.name, config.sources)
        update = {**(corpus_overrides or {}), "sources": sources}
        study.corpora[index] = StudyCorpus(config.model_copy(update=update), analyses)
    return study


def _parse_study(document: dict[str, Any], directory: str) -> Study:
    study_table = _validate_table(_StudyTable, document, "", directory)
    corpora, used_names = [], set(_RESERVED_NAMES)
    for number, table in enumerate(study_table.corpus, 1):
        config, analyses = _parse_corpus(table, f"corpus[{number}]", directory)
        if config.name.lower() in used_names:
            raise NotegramError(f"the corpus name {config.name!r} is already used or reserved")
        used_names.add(config.name.lower())
        corpora.append(StudyCorpus(config, analyses))
    return Study(study_table.title, corpora)


def _parse_corpus(table: dict[str, Any], key: str, directory: str) -> StudyCorpus:
    options = {name: value for name, value in table.items() if name not in registry.ANALYSES}
    config = _validate_table(CorpusConfig, options, key, directory, list(registry.ANALYSES))
    analyses: list[tuple[Analysis[Any], AnalysisConfig]] = []
    for name in filter(table.__contains__, registry.ANALYSES):
        analysis = registry.ANALYSES[name].load()
        model: Any = analysis.config_type
        if analysis.published_type:
            published_field: Any = (analysis.published_type | None, None)
            model = cast(
                Any, create_model(model.__name__, __base__=model, published=published_field)
            )
        analyses.append((analysis, _validate_table(model, table[name], f"{key}.{name}", directory)))
    if not analyses:
        tables = ", ".join(f"[corpus.{name}]" for name in registry.ANALYSES)
        raise NotegramError(f"{key} has no analysis; add one of {tables}")
    return StudyCorpus(config, analyses)


def _validate_table[Model: Config](
    model: type[Model], table: object, key: str, directory: str, other_keys: Sequence[str] = ()
) -> Model:
    """Validate the TOML table at `key`, and resolve its paths against `directory`."""
    try:
        config = model.model_validate(table)
    except ValidationError as error:
        raise NotegramError(_describe_error(error, model, key, other_keys)) from None
    paths: dict[str, Any] = {}
    for name in model.path_fields:
        if isinstance(value := getattr(config, name), str):
            paths[name] = _resolve_path(directory, value)
        elif value:
            paths[name] = [_resolve_path(directory, path) for path in value]
    return config.model_copy(update=paths)


def _resolve_path(directory: str, path: str) -> str:
    is_plain_path = filesystem.resolve_uri(path) == os.path.abspath(path)
    return f"{directory}/{path}" if is_plain_path and not os.path.isabs(path) else path


def _describe_error(
    error: ValidationError, model: Any, table_key: str, other_keys: Sequence[str]
) -> str:
    # A misspelt key also makes the correct key missing; the misspelling is the useful error.
    details = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
    steps = details["loc"]
    suffixes = (f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in steps)
    key = f"{table_key}{''.join(suffixes)}".lstrip(".")
    if details["type"] != "extra_forbidden":
        return f"{key}: {details['msg'].removeprefix('Value error, ')}"
    for step in steps[:-1]:
        model = get_args(model.model_fields[step].annotation)[0]  # a nested `Model | None`
    suggestion = suggest_choice(str(steps[-1]), [*model.model_fields, *other_keys])
    return f"unknown key {key}; {suggestion}"
