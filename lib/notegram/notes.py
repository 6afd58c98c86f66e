"""Reading the notes of one file into a table, without Spark."""

import csv
import os
import warnings
from collections.abc import Sequence
from itertools import chain
from math import gcd
from typing import Any, TextIO

import numpy as np
import pyarrow as pa

from notegram import arrow_arrays
from notegram.array_types import IntArray
from notegram.errors import NotegramError, ReadError
from notegram.music import pitch, spelling
from notegram.music.score import Degrees, Piece, Score, Tokens
from notegram.music.score_batch import ScoreBatch, batch_scores
from notegram.readers import formats
from notegram.storage import filesystem

_TICK_COLUMNS = {"onset": "onset_ticks", "duration": "duration_ticks"}
_CSV_COLUMNS = ("work", "part", "onset", "duration", "pitch", "midi", "voice", "bar")
_EXACT_TIME_COLUMNS = (*_TICK_COLUMNS.values(), "divisions")
_SCORE_SCHEMA = pa.schema(
    dict.fromkeys([*_CSV_COLUMNS, *_EXACT_TIME_COLUMNS], pa.int64())
    | {"onset": pa.float64(), "duration": pa.float64(), "pitch": pa.string()}
)
_CSV_BATCH_SIZE = 65_536


class ReadWarning(UserWarning):
    """Part of a file was ignored or inferred."""


def read(
    path: str | os.PathLike[str],
    written: bool = False,
    format: str | None = None,
    encoding: str | None = None,
) -> pa.Table:
    """Return the notes of a file, sorted by work, part, onset and pitch.

    Args:
        path: The path or URI of the file.
        written: Return each notehead at written pitch. By default ties are merged and pitches
            are at concert pitch.
        format: The name of the file's format; by default it follows from the suffix.
        encoding: The encoding of a text format; by default it is detected.

    Returns:
        For scores, the columns `work`, `part`, `onset`, `duration`, `pitch`, `midi`, `voice` and
        `bar`. `onset` and `duration` are floats in quarter notes; their exact values are
        `onset_ticks` and `duration_ticks` divided by `divisions`. Other kinds of work give `work`
        and one of `step` (Hymn Tune Index), `word` (text) and `token` (token sequences).

    Raises:
        ReadError: No work of the file can be parsed. Input that is only partly ignored, such as
            an invalid tune in a collection, gives a `ReadWarning` instead.
    """
    path = os.fspath(path)
    pieces = _parse_path(path, format, encoding)
    _emit_warnings(path, pieces)
    numbers = np.array([number for number, piece in enumerate(pieces, 1) if piece.error is None])
    parsed: list[Any] = [piece for piece in pieces if piece.error is None]
    match parsed[0]:
        case Score():
            return _tabulate_scores(parsed, numbers, written)
        case Degrees():
            return _tabulate_sequences([tune.steps for tune in parsed], numbers, "step")
        case Tokens():
            return _tabulate_sequences([piece.tokens for piece in parsed], numbers, "token")
    return _tabulate_sequences([text.words for text in parsed], numbers, "word")


def write_csv(table: pa.Table, out: TextIO) -> None:
    """Write notes as CSV, with times as exact fractions of a quarter note, such as `3/2`.

    Args:
        table: A result of `read`.
        out: The text stream to write to.
    """
    names = [name for name in table.column_names if name not in _EXACT_TIME_COLUMNS]
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(names)
    for batch in table.to_batches(_CSV_BATCH_SIZE):
        writer.writerows(zip(*(_format_column(batch, name) for name in names), strict=True))


def _format_column(batch: pa.RecordBatch, name: str) -> list[Any]:
    if name not in _TICK_COLUMNS:
        return batch[name].to_pylist()
    ticks, divisions = batch[_TICK_COLUMNS[name]].to_pylist(), batch["divisions"].to_pylist()
    return list(map(_format_fraction, ticks, divisions, strict=True))


def _format_fraction(ticks: int, divisions: int) -> str:
    divisor = gcd(ticks, divisions)
    if divisor == divisions:
        return f"{ticks // divisor}"
    return f"{ticks // divisor}/{divisions // divisor}"


def _parse_path(path: str, format: str | None, encoding: str | None) -> list[Piece]:
    try:
        with filesystem.open_input(filesystem.resolve_uri(path)) as file:
            format = format or formats.get_format(path)
            if format is None:
                raise ReadError(
                    f"unknown file suffix; set --format to one of {', '.join(formats.FORMATS)}"
                )
            formats.check_file_size(file.size())
            data = file.read()
        return formats.parse_file(data, format, encoding)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise NotegramError(f"cannot open {path}: {cause}") from error
    except ReadError as error:
        raise type(error)(f"{path}: {error}") from None


def _emit_warnings(path: str, pieces: Sequence[Piece]) -> None:
    for number, piece in enumerate(pieces, 1):
        for message in [f"not read: {piece.error}"] if piece.error else piece.warnings:
            prefix = f"{path}, work {number}" if len(pieces) > 1 else path
            warnings.warn(f"{prefix}: {message}", ReadWarning, stacklevel=3)


def _tabulate_sequences(sequences: list[Sequence[Any]], numbers: IntArray, name: str) -> pa.Table:
    values = list(chain.from_iterable(sequences))
    column = (
        arrow_arrays.wrap_numbers(np.array(values, np.int64))
        if name == "step"
        else arrow_arrays.wrap_strings(values)
    )
    work = numbers.repeat([len(sequence) for sequence in sequences])
    return pa.table([arrow_arrays.wrap_numbers(work), column], ["work", name])


def _tabulate_scores(scores: Sequence[Score], numbers: IntArray, written: bool) -> pa.Table:
    record_batches = []
    for batch in batch_scores(scores):
        record_batches.append(_tabulate_batch(batch, numbers, written))
        numbers = numbers[len(batch.scores) :]
    return pa.Table.from_batches(record_batches)


def _tabulate_batch(batch: ScoreBatch, numbers: IntArray, written: bool) -> pa.RecordBatch:
    noteheads, ties = batch.noteheads, batch.ties
    rows = slice(None) if written or not len(ties.starts) else ties.is_attack.nonzero()[0]
    pitches = batch.get_pitches(written)[rows]
    duration = (noteheads.duration if written else ties.duration)[rows]
    work, onset = noteheads.work[rows], noteheads.onset[rows]
    divisions = np.array([score.divisions for score in batch.scores])[work]
    columns = [
        arrow_arrays.wrap_numbers(numbers[work]),
        arrow_arrays.wrap_numbers(noteheads.part[rows]),
        arrow_arrays.wrap_numbers(onset / divisions),
        arrow_arrays.wrap_numbers(duration / divisions),
        spelling.get_pitch_names(pitches),
        arrow_arrays.wrap_numbers(pitch.get_midi_number(pitches)),
        arrow_arrays.wrap_numbers(noteheads.voice[rows]),
        arrow_arrays.wrap_numbers(batch.bars.number[rows]),
        *map(arrow_arrays.wrap_numbers, (onset, duration, divisions)),
    ]
    return pa.RecordBatch.from_arrays(columns, schema=_SCORE_SCHEMA)
