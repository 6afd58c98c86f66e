"""Converts the `data` and `labels` arguments of the public functions to a corpus."""

import math
import os
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Self, override

import pyarrow as pa
lazy import pandas as pd

from notegram.api.options import Path
from notegram.commands import ingest
from notegram.commands.runner import describe_failures
from notegram.config import IngestConfig
from notegram.corpus.manifest import Corpus
from notegram.errors import NotegramError, ReadError
from notegram.ingest import discovery, in_memory
from notegram.music.score import Tokens
from notegram.notes import ReadWarning
from notegram.readers import note_table
from notegram.readers.note_columns import select_columns
from notegram.readers.validation import validate_pieces
from notegram.session import Engine
from notegram.storage.filesystem import resolve_uri

type Token = str | int | float
type Data = (
    Corpus
    | Path
    | Sequence[Path]
    | pa.Table
    | pd.DataFrame
    | Iterable[Iterable[Token]]
    | Mapping[str, Iterable[Token]]
)

LABEL_COLUMN = "label"
_PATH_TYPES = (str, os.PathLike)


def load_corpus(
    engine: Engine,
    data: Data,
    directory: str,
    config: IngestConfig,
    labels: Iterable[Any] | None = None,
    by: str | None = None,
) -> Corpus:
    """Return `data` as a corpus. Unless it is one already, it is stored in `directory`/corpus.

    Args:
        engine: Runs the ingest, if `data` is paths.
        data: A corpus, paths, a note table or token sequences.
        directory: A directory that belongs to this call.
        config: How paths are read.
        labels: The values of the works' column `label`: one per path, or else one per work.
        by: The `--by` option, which may name a column of a note table.
    """
    if isinstance(data, _PATH_TYPES):
        data = [data]
    elif _is_dataframe(data):
        data = _convert_dataframe(data)
    elif not isinstance(data, Corpus | pa.Table | Mapping | Iterable):
        raise NotegramError(
            f"data must be a corpus, paths, a note table or sequences; got {data!r}"
        )
    if not isinstance(data, Corpus | pa.Table | Mapping):
        data = list(data)
    if isinstance(data, list) and data and all(isinstance(path, _PATH_TYPES) for path in data):
        return _ingest_paths(engine, list(map(os.fspath, data)), directory, config, labels)
    if file_options := config.model_fields_set:
        raise NotegramError(f"{', '.join(sorted(file_options))} applies only when data is paths")
    corpus = data if isinstance(data, Corpus) else _store_in_memory_data(data, directory, by)
    if labels is None:
        return corpus
    work_count = corpus.get_summary()["works"]
    return _LabelledCorpus.from_corpus(corpus, _convert_labels(labels, work_count, "work"))


def list_paths(paths: Path | Iterable[Path]) -> list[str]:
    """Return one path, or several, as a list of strings."""
    return [os.fspath(path) for path in ([paths] if isinstance(paths, _PATH_TYPES) else paths)]


def warn_about_failures(corpus: Corpus) -> None:
    """Issue a `ReadWarning` if any file of `corpus` could not be read."""
    if message := describe_failures(corpus):
        warnings.warn(message, ReadWarning, skip_file_prefixes=(os.path.dirname(__file__),))


def _is_dataframe(data: object) -> bool:
    return "pandas" in sys.modules and isinstance(data, pd.DataFrame)


def _convert_dataframe(dataframe: pd.DataFrame) -> pa.Table:
    # An object column may mix numbers, fractions and strings such as "3/2", which Arrow refuses.
    object_columns = [name for name, dtype in dataframe.dtypes.items() if dtype == "object"]
    dataframe = dataframe.astype(dict.fromkeys(object_columns, "string"))
    return pa.Table.from_pandas(dataframe, preserve_index=any(dataframe.index.names))


def _ingest_paths(
    engine: Engine,
    paths: list[str],
    directory: str,
    config: IngestConfig,
    labels: Iterable[Any] | None,
) -> Corpus:
    try:
        discovery.resolve_sources(paths)
    except NotegramError as error:
        raise NotegramError(f"{error} (for tokens, pass a list of sequences)") from None
    path_labels = None if labels is None else _convert_labels(labels, len(paths), "path")
    corpus = ingest.resolve_corpus(engine, paths, directory, config)
    warn_about_failures(corpus)
    if path_labels is None:
        return corpus
    chunks = (corpus.read_table("works", index, ["source"]) for index in range(len(corpus.chunks)))
    sources = [source for works in chunks for source in works["source"].to_pylist()]
    prefixes = dict(corpus.sources)  # by URI, the leading components of its works' `source`
    path_indices = {prefixes.get(resolve_uri(path), ""): index for index, path in enumerate(paths)}

    def get_path_index(source: str) -> int:
        while source and source not in path_indices:
            source = source.rpartition("/")[0]
        return path_indices[source]

    return _LabelledCorpus.from_corpus(corpus, path_labels.take(list(map(get_path_index, sources))))


def _store_in_memory_data(
    data: pa.Table | Mapping[str, Any] | list[Any], directory: str, by: str | None
) -> Corpus:
    pieces: list[Any]
    if isinstance(data, pa.Table):
        pieces, source_name = list(note_table.convert_note_table(data)), "notes"
        work_columns = _get_work_columns(data, by)
    else:
        titles = list(map(str, data)) if isinstance(data, Mapping) else [None] * len(data)
        sequences = data.values() if isinstance(data, Mapping) else data
        pieces = [
            Tokens(title=title, tokens=_convert_tokens(sequence, number))
            for number, (title, sequence) in enumerate(zip(titles, sequences, strict=True), 1)
        ]
        source_name, work_columns = "sequences", None
    if not pieces:
        raise NotegramError("data is empty")
    for number, piece in enumerate(validate_pieces(pieces), 1):
        if piece.error:
            raise ReadError(f"work {number}: {piece.error}")
    return in_memory.write_corpus(pieces, source_name, f"{directory}/corpus", work_columns)


def _get_work_columns(notes: pa.Table, by: str | None) -> pa.Table | None:
    """Return the further columns of a note table that are constant within each work."""
    note_indices, columns = select_columns(notes.column_names).values(), {}
    for index, field in enumerate(notes.schema):
        if index not in note_indices and not pa.types.is_nested(field.type):
            try:
                columns[field.name] = note_table.get_work_values(notes, field.name)
            except ReadError:
                if by and by.lower() == field.name.lower():
                    raise
    return pa.table(columns) if columns else None


def _convert_tokens(sequence: Any, sequence_number: int) -> list[str]:
    """Return the tokens of `sequence` as strings, with equal numbers spelled alike.

    >>> _convert_tokens(["V7", 60, 60.0, 0.5], 1)
    ['V7', '60', '60', '0.5']
    """
    if isinstance(sequence, str | bytes) or not isinstance(sequence, Iterable):
        raise NotegramError(
            f"item {sequence_number} of data is {sequence!r}; expected a sequence of tokens"
        )
    tokens = sequence.tolist() if hasattr(sequence, "tolist") else list(sequence)
    if set(map(type, tokens)) == {str}:
        return tokens
    try:
        texts = {token: _format_token(token) for token in set(tokens)}
    except TypeError:
        invalid_token = next(token for token in tokens if not _is_token(token))
        raise NotegramError(
            f"sequence {sequence_number} has the token {invalid_token!r}; "
            "expected a string or a finite number"
        ) from None
    return list(map(texts.__getitem__, tokens))


def _is_token(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, Real) and math.isfinite(value))


def _format_token(token: Any) -> str:
    if not _is_token(token):
        raise TypeError
    return str(token if isinstance(token, str) or token % 1 else int(token))


def _convert_labels(labels: Iterable[Any], expected_count: int, item_name: str) -> pa.Array:
    values = [labels] if isinstance(labels, str) else list(labels)
    if len(values) != expected_count:
        raise NotegramError(
            f"labels has {len(values):,} values; expected {expected_count:,}, one per {item_name}"
        )
    try:
        return pa.array(values, from_pandas=True)
    except pa.ArrowException:
        raise NotegramError("labels must be all strings or all numbers") from None


@dataclass(frozen=True)
class _LabelledCorpus(Corpus):
    """A corpus whose works have a `label` column that is not stored."""

    labels: pa.Array | None = None

    @classmethod
    def from_corpus(cls, corpus: Corpus, labels: pa.Array) -> Self:
        values = {field.name: getattr(corpus, field.name) for field in fields(Corpus)}
        return cls(**values, labels=labels)

    @override
    def read_table(
        self, table_name: str, chunk_index: int, columns: list[str] | None = None
    ) -> pa.Table:
        if table_name != "works" or (columns and LABEL_COLUMN not in columns):
            return super().read_table(table_name, chunk_index, columns)
        assert self.labels is not None
        stored_columns = columns and [name for name in columns if name != LABEL_COLUMN]
        works = super().read_table(table_name, chunk_index, stored_columns)
        works = works.select([name for name in works.column_names if name.lower() != LABEL_COLUMN])
        offset = sum(chunk.work_count for chunk in self.chunks[:chunk_index])
        return works.append_column(LABEL_COLUMN, self.labels.slice(offset, len(works)))
