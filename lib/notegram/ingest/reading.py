"""Parsing the files of one chunk into its tables, with a status for every file."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa

from notegram import digests
from notegram.errors import NotAScore, ReadError
from notegram.ingest import alternate_formats, chunk_tables, worker_process
from notegram.ingest.entries import Entry
from notegram.ingest.worker_process import WorkerProcess
from notegram.music.score import Piece, Score
from notegram.readers import formats

_MAX_WARNINGS_PER_FILE = 20
_IMPORT_TIMEOUT_SECONDS = 60


class InputFile(NamedTuple):
    entry: Entry
    data: bytes = b""
    """Empty if `entry.status` is set."""


class ParseOptions(NamedTuple):
    timeout: float
    """The limit per file, in seconds."""
    encoding: str | None = None


class ParsedChunk(NamedTuple):
    tables: dict[str, pa.Table]
    retry_above_timeout: float | None
    """See `Chunk.retry_above_timeout`."""


def parse_chunk(
    files: list[InputFile], worker: WorkerProcess, options: ParseOptions
) -> ParsedChunk:
    """Parse `files` in `worker`. A file that hangs or crashes it fails without affecting others.

    Args:
        files: The files of one chunk, with those of the same stem adjacent.
        worker: The process that runs the readers.
        options: The timeout and the text encoding.
    """
    try:
        parts = [worker.call_function(_parse_files, files, options)]
    except worker_process.WorkerCrashError:
        parts = [_parse_isolated(group, worker, options) for group in _group_by_stem(files)]
    return ParsedChunk(
        {name: pa.concat_tables(part.tables[name] for part in parts) for name in parts[0].tables},
        _find_min_timeout(part.retry_above_timeout for part in parts),
    )


def _find_min_timeout(timeouts: Iterable[float | None]) -> float | None:
    return min((timeout for timeout in timeouts if timeout is not None), default=None)


def _group_by_stem(files: list[InputFile]) -> Iterator[list[InputFile]]:
    """Yield the files of each directory and stem, with the preferred format first."""
    format_ranks = {name: rank for rank, name in enumerate([*formats.FORMATS, None])}
    for _, group in groupby(files, key=lambda file: file.entry.stem):
        yield sorted(group, key=lambda file: format_ranks[file.entry.format])


def _parse_isolated(
    group: list[InputFile], worker: WorkerProcess, options: ParseOptions
) -> ParsedChunk:
    """Parse each file of `group` alone to find those that fail, and then the group together."""
    for index, file in enumerate(group):
        try:
            result = worker.call_function(_parse_files, [file], options)
        except worker_process.WorkerTimeoutError:
            message = f"parsing exceeded timeout={options.timeout:g} s; increase --timeout"
            group[index] = _mark_failed(file, message, options.timeout)
        except worker_process.WorkerCrashError as error:
            group[index] = _mark_failed(file, f"the reader crashed: {error}")
        else:
            if len(group) == 1:
                return result
    # The remaining files have met the timeout, but a new process must import their readers again.
    options = options._replace(timeout=options.timeout + _IMPORT_TIMEOUT_SECONDS)
    try:
        return worker.call_function(_parse_files, group, options)
    except worker_process.WorkerCrashError as error:
        message = f"the reader crashed on the files with this stem: {error}"
        failed = [file if file.entry.status else _mark_failed(file, message) for file in group]
        return worker.call_function(_parse_files, failed, options)


def _mark_failed(
    file: InputFile, message: str, retry_above_timeout: float | None = None
) -> InputFile:
    return InputFile(file.entry.mark_failed(message, retry_above_timeout))


def _parse_files(files: list[InputFile], options: ParseOptions) -> ParsedChunk:
    parsed_files = []
    for group in _group_by_stem(files):
        kept_scores: list[alternate_formats.ScoreFile] = []
        for file in group:
            worker_process.set_timeout(options.timeout)
            entry, file_pieces = _parse_file(file, options.encoding)
            if len(group) > 1 and len(file_pieces) == 1 and isinstance(file_pieces[0], Score):
                score = alternate_formats.ScoreFile(entry, file_pieces[0])
                if original := next(filter(score.is_alternate_format_of, kept_scores), None):
                    message = f"the same piece in another format: {original.entry.source}"
                    entry, file_pieces = entry.mark_skipped(message), []
                else:
                    kept_scores.append(score)
            works = {number: work for number, work in enumerate(file_pieces, 1) if not work.error}
            digest = digests.hash_bytes(file.data) if file.data else None
            parsed_files.append(chunk_tables.ParsedFile(entry, digest, works))
    worker_process.set_timeout(options.timeout)
    return ParsedChunk(
        chunk_tables.tabulate_files(parsed_files),
        _find_min_timeout(file.entry.retry_above_timeout for file in files),
    )


def _parse_file(file: InputFile, encoding: str | None) -> tuple[Entry, list[Piece]]:
    """Return the entry of `file` with its status set, and its works."""
    entry = file.entry
    if entry.status:
        return entry, []
    assert entry.format
    try:
        pieces = formats.parse_file(file.data, entry.format, encoding)
    except NotAScore as error:
        return entry.mark_skipped(str(error)), []
    except ReadError as error:
        return entry.mark_failed(str(error)), []
    message = _format_diagnostics(pieces)
    return entry._replace(status="warning" if message else "ok", message=message), pieces


def _format_diagnostics(pieces: list[Piece]) -> str | None:
    """Join the errors and warnings of a file's works. Only the warnings may be truncated."""
    errors, warnings = [], []
    for number, piece in enumerate(pieces, 1):
        prefix = f"work {number}: " if len(pieces) > 1 else ""
        if piece.error:
            errors.append(f"{prefix}not read: {piece.error}")
        else:
            warnings += [prefix + warning for warning in piece.warnings]
    if len(warnings) > _MAX_WARNINGS_PER_FILE:
        warnings[_MAX_WARNINGS_PER_FILE:] = [f"and {len(warnings) - _MAX_WARNINGS_PER_FILE} more"]
    return "\n".join(errors + warnings) or None
