"""The columns of a note table, validated and dictionary-encoded batch by batch."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from notegram.array_types import IntArray
from notegram.errors import ReadError
from notegram.readers import note_cells

type Batch = tuple[Sequence[pa.Array], IntArray]
"""The cells of each column, and the line or row number of each row."""

CELL_PARSERS: dict[str, Callable[[str], Any]] = {
    "work": str,
    "part": str,
    "voice": str,
    "onset": note_cells.parse_time,
    "duration": note_cells.parse_duration,
    "midi": note_cells.parse_midi_number,
    "pitch": note_cells.parse_pitch,
    "bar": note_cells.parse_bar_number,
    "tonic": note_cells.parse_tonic,
    "mode": note_cells.parse_mode,
}
_NON_NULL_COLUMNS = ("work", "onset", "duration")
_MAX_QUOTED_LENGTH = 60


class EncodedColumn:
    """One column as its distinct values and an index per row, so each value is parsed once.

    Args:
        name: A key of `CELL_PARSERS`.
        row_unit: `line` or `row`, for error messages.
    """

    def __init__(self, name: str, row_unit: str) -> None:
        self.name, self._row_unit = name, row_unit
        self.values: list[Any] = []
        """The parsed values in order of first appearance; None is a missing value."""
        self.texts: dict[str, int] = {}
        """The index into `values` of each distinct cell; a missing one is empty."""
        self.first_row_numbers: list[int] = []
        self._index_batches: list[IntArray] = []

    @cached_property
    def indices(self) -> IntArray:
        """The index into `values` of each row. Read it after the last `add_cells`."""
        indices, self._index_batches = np.concatenate(self._index_batches), []
        return indices

    def add_cells(self, cells: pa.Array, row_numbers: IntArray) -> None:
        """Append `cells`, of any scalar type; raise `ReadError` for the first invalid one."""
        try:
            if pa.types.is_dictionary(cells.type):
                cells = cells.dictionary_decode()
            if pa.types.is_null(cells.type):
                cells = cells.cast(pa.string())
            encoded = cells.dictionary_encode(null_encoding="encode")
            texts = encoded.dictionary.cast(pa.string()).to_pylist()
        except pa.ArrowException as error:
            raise ReadError(
                f"column {self.name!r} has the type {cells.type}; use numbers or strings"
            ) from error
        batch_indices = encoded.indices.to_numpy()
        # The dictionary is in order of first appearance, so the running maximum is sorted.
        first_offsets = np.maximum.accumulate(batch_indices).searchsorted(np.arange(len(texts)))
        indices = list(map(self._add_text, texts, row_numbers[first_offsets].tolist(), strict=True))
        self._index_batches.append(np.array(indices, np.int32)[batch_indices])

    def _add_text(self, text: str | None, row_number: int) -> int:
        text = "" if text in (None, "nan") else unicodedata.normalize("NFC", str(text).strip())
        if text not in self.texts:
            if not text and self.name in _NON_NULL_COLUMNS:
                raise ReadError(f"{self._row_unit} {row_number}: {self.name} is missing")
            try:
                self.values.append(CELL_PARSERS[self.name](text) if text else None)
            except ValueError as error:
                raise self.create_error(row_number, text, str(error)) from None
            self.texts[text] = len(self.texts)
            self.first_row_numbers.append(row_number)
        return self.texts[text]

    def create_error(self, row_number: int, text: str, cause: str) -> ReadError:
        quoted = repr(text[:_MAX_QUOTED_LENGTH])
        return ReadError(f"{self._row_unit} {row_number}: {self.name} {quoted} {cause}")


class NoteColumns:
    """All columns of `CELL_PARSERS`; one that the table lacks has only missing values.

    Args:
        names: The keys of `CELL_PARSERS` that the table has.
        batches: The cells of these columns.
        row_unit: `line` or `row`, for error messages.
    """

    def __init__(self, names: Sequence[str], batches: Iterable[Batch], row_unit: str) -> None:
        self.row_unit = row_unit
        self._columns = {name: EncodedColumn(name, row_unit) for name in CELL_PARSERS}
        row_number_batches = []
        for arrays, row_numbers in batches:
            if len(row_numbers):
                row_number_batches.append(row_numbers)
                for name, cells in zip(names, arrays, strict=True):
                    self._columns[name].add_cells(cells, row_numbers)
        if not row_number_batches:
            raise ReadError("the table has no rows")
        self.row_numbers = np.concatenate(row_number_batches)
        for name in CELL_PARSERS.keys() - names:
            self._columns[name].values = [None]
            self._columns[name].indices = np.broadcast_to(np.int32(0), len(self.row_numbers))

    def __getitem__(self, name: str) -> EncodedColumn:
        return self._columns[name]

    def check_decimal_marks(self, delimiter: str) -> None:
        """Raise `ReadError` if a point or comma in a time may be a thousands separator."""
        cells = [
            (column, column.first_row_numbers[index], text)
            for column in (self["onset"], self["duration"])
            for text, index in column.texts.items()
        ]
        marked = {mark: [cell for cell in cells if mark in cell[2]] for mark in ".,"}
        for mark, other_mark in (",.", ".,"):
            if not marked[mark] or (mark == "." and delimiter != ";"):
                continue
            grouped = re.compile(rf"[1-9]\d{{0,2}}[{mark}]\d{{3}}")
            ambiguous = [cell for cell in marked[mark] if grouped.fullmatch(cell[2])]
            if ambiguous and (marked[other_mark] or len(ambiguous) == len(marked[mark])):
                column, row_number, text = ambiguous[0]
                raise column.create_error(
                    row_number,
                    text,
                    "may have a decimal mark or a thousands separator; remove thousands "
                    "separators, or write a fraction",
                )


def select_columns(header: Sequence[str]) -> dict[str, int]:
    """Return the index in `header` of each column of `CELL_PARSERS`, ignoring letter case.

    Raises:
        ReadError: A required column is missing, or a known one is repeated.
    """
    names = [name.strip().lower() for name in header]
    for alternatives in (["onset"], ["duration"], ["midi", "pitch"]):
        if not any(name in names for name in alternatives):
            raise ReadError(
                f"no column is named {' or '.join(map(repr, alternatives))}; the columns are "
                f"{', '.join(header)[:200]}"
            )
    for name, count in Counter(names).items():
        if count > 1 and name in CELL_PARSERS:
            raise ReadError(f"{count} columns are named {name!r}; rename all but one")
    return {name: index for index, name in enumerate(names) if name in CELL_PARSERS}
