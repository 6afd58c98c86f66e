"""Type inference for the columns of the metadata CSV, one batch at a time."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from notegram.array_types import IntArray
from notegram.errors import ReadError
from notegram.music import key_names

CREDIT_COLUMNS = ("title", "composer", "year")
_KEY_PARSERS = {"tonic": key_names.parse_tonic, "mode": key_names.parse_mode}
KNOWN_COLUMNS = (*CREDIT_COLUMNS, *_KEY_PARSERS, "melody_part")
"""Recognised in any letter case. Their types are fixed."""

_YEAR_PATTERN = r"-?\d{1,4}([.,]00?)?"
_PLAIN_INTEGER_PATTERN = r"0|[1-9]\d{0,14}"
_SPACES = " \u00a0\u202f'’"
_THOUSANDS_SEPARATORS = {".": f",{_SPACES}", ",": f".{_SPACES}"}
"""By decimal mark."""
_SAMPLE_SIZE = 16


@dataclass
class _NumberFormat:
    """Properties of a column's values, if they are read with one decimal mark."""

    decimal_mark: str
    is_integer: bool = True
    decimal_counts: set[int] = field(default_factory=set)
    has_trailing_zero: bool = False
    exceeds_float_precision: bool = False

    @property
    def pattern(self) -> str:
        """Matches numbers, except those with a leading zero or too long for 64 bits."""
        separators = _THOUSANDS_SEPARATORS[self.decimal_mark]
        integer = rf"0|[1-9]\d{{0,17}}|[1-9]\d{{0,2}}([{separators}]\d{{3}}){{1,5}}"
        fraction = rf"[{self.decimal_mark}]\d+"
        exponent = r"[eE][-+]?\d{1,2}"
        return rf"[-−]?(({integer})({fraction}({exponent})?|[eE][-+]\d{{1,2}})?|{fraction})"

    @property
    def is_lossless(self) -> bool:
        """False if conversion could merge distinct values, such as opus 18.1 and 18.10."""
        if self.has_trailing_zero and len(self.decimal_counts) > 1:
            return False
        return self.is_integer or not self.exceeds_float_precision

    def observe_values(self, values: pa.Array) -> None:
        mark = f"[{self.decimal_mark}]"
        self.exceeds_float_precision |= _contains_any(values, r"^[-−]?\d{16}")
        self.is_integer = self.is_integer and not _contains_any(values, f"{mark}|[eE]")
        if self.is_integer:
            return
        candidates = values.filter(pc.ends_with(values, "0"))
        self.has_trailing_zero |= _contains_any(candidates, rf"{mark}\d*[1-9]0+$")
        if len(self.decimal_counts) < 2:
            decimals = values.filter(pc.match_substring_regex(values, rf"{mark}\d+$"))
            mark_offsets = pc.find_substring(decimals, self.decimal_mark)
            counts = pc.subtract(pc.binary_length(decimals), mark_offsets)
            self.decimal_counts.update(counts.unique().to_pylist())

    def convert_values(self, values: pa.ChunkedArray) -> pa.ChunkedArray:
        number_type = pa.int64() if self.is_integer else pa.float64()
        if self.is_integer or self.decimal_mark == ".":
            with suppress(pa.ArrowInvalid):  # most columns need no replacement
                return values.cast(number_type)
        replacements = dict.fromkeys(_THOUSANDS_SEPARATORS[self.decimal_mark], "")
        for old, new in (replacements | {self.decimal_mark: ".", "−": "-"}).items():
            values = pc.replace_substring(values, old, new)
        return values.cast(number_type)


class ColumnType:
    """The types that fit all values of the column `name` seen so far."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.value_count = 0
        self.warning: str | None = None
        """Why a column that looks numeric is text."""
        self._is_boolean = name not in (*KNOWN_COLUMNS, "path")
        self.number_formats = [_NumberFormat(mark) for mark in ".," if self._is_boolean]
        self.first_marked_values: dict[str, tuple[int, str]] = {}
        """For `.` and `,`, the line number and text of the first number that contains it."""

    def observe_cells(self, cells: pa.Array, line_numbers: IntArray) -> None:
        """Narrow the type by a batch of `cells`; raise `ReadError` for an invalid year or key."""
        if cells.null_count == len(cells):
            return
        earlier_value_count = self.value_count
        self.value_count += len(cells) - cells.null_count
        if self.name == "year":
            is_invalid = pc.invert(_match_pattern(cells, _YEAR_PATTERN))
            if invalid := _find_first(cells, is_invalid, line_numbers):
                raise self.create_error(
                    *invalid, "is not a year; write one such as 1799, or rename the column"
                )
        if self.name in _KEY_PARSERS:
            self._validate_key_names(cells, line_numbers)
        if not (self._is_boolean or self.number_formats):
            return
        values = cells.unique().drop_null()
        self._is_boolean = self._is_boolean and _match_all(values, "(?i)true|false")
        if _match_all(values, _PLAIN_INTEGER_PATTERN):  # the usual case fits every number format
            return
        candidates = self.number_formats
        self.number_formats = [
            candidate for candidate in candidates if _match_all(values, candidate.pattern)
        ]
        if candidates and not self.number_formats:
            self._explain_text_type(cells, line_numbers, candidates, earlier_value_count)
        for candidate in self.number_formats:
            candidate.observe_values(values)
            mark = candidate.decimal_mark
            if candidate.is_integer or mark in self.first_marked_values:
                continue
            if marked := _find_first(cells, pc.match_substring(cells, mark), line_numbers):
                self.first_marked_values[mark] = marked

    def _validate_key_names(self, cells: pa.Array, line_numbers: IntArray) -> None:
        for value in cells.unique().drop_null().to_pylist():
            try:
                _KEY_PARSERS[self.name](value)
            except ValueError as error:
                line_number = line_numbers[pc.index(cells, value).as_py()]
                raise ReadError(f"line {line_number}: {error}, or rename the column") from None

    def _explain_text_type(
        self,
        cells: pa.Array,
        line_numbers: IntArray,
        candidates: list[_NumberFormat],
        number_count: int,
    ) -> None:
        """Set `warning` if most values are numbers; `number_count` precede the batch `cells`."""
        patterns = [r"\d+", *(candidate.pattern for candidate in candidates)]  # `007` is a code
        is_number = _match_pattern(cells, "|".join(patterns))
        if 2 * (number_count + is_number.true_count) > self.value_count and (
            first := _find_first(cells, pc.invert(is_number), line_numbers)
        ):
            self.warning = str(self.create_error(*first, "is not a number, so the column is text"))

    def convert_cells(self, cells: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        """Convert strings to the inferred type. Call `resolve_number_formats` first."""
        if self.name == "year":
            return pc.replace_substring_regex(cells, "[.,].*", "").cast(pa.int32())
        if self.name == "melody_part":  # pandas writes 2.0 in a column with missing values
            return pc.replace_substring_regex(cells, r"^(\d+)[.,]0+$", r"\1")
        if self.name == "path" or not self.value_count:
            return cells
        if self._is_boolean:
            return pc.starts_with(pc.ascii_lower(cells), "t")
        if not self.number_formats:
            return pc.replace_substring(cells, "\u00a0", " ")
        return self.number_formats[0].convert_values(cells)

    def create_error(self, line_number: int, value: str, cause: str) -> ReadError:
        return ReadError(f"line {line_number}: {value!r} in column {self.name!r} {cause}")


def resolve_number_formats(columns: Sequence[ColumnType], delimiter: str) -> None:
    """Leave each of `columns` with at most one number format, after the last batch.

    A column that fits both decimal marks takes the one that the other columns use.

    Args:
        columns: All columns of the file.
        delimiter: The file's delimiter. Only with `;` is a point a likely thousands separator.

    Raises:
        ReadError: A value such as `1,234` remains ambiguous.
    """
    for column in columns:
        candidates = column.number_formats
        column.number_formats = [candidate for candidate in candidates if candidate.is_lossless]
        if candidates and not column.number_formats:
            column.warning = (
                f"column {column.name!r} is text, since conversion to numbers would drop digits, "
                "as from 18.10"
            )
    known_marks = {
        column.number_formats[0].decimal_mark
        for column in columns
        if len(column.number_formats) == 1
    }
    for column in columns:
        if len(column.number_formats) < 2:
            continue
        if len(known_marks) != 1:
            for mark, marked in column.first_marked_values.items():
                if mark == "," or delimiter == ";":
                    raise column.create_error(
                        *marked,
                        "may have a decimal mark or a thousands separator; remove thousands "
                        "separators, or use another number of decimals",
                    )
        del column.number_formats[0 if known_marks == {","} else 1]


def _match_pattern(values: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(values, f"^(?:{pattern})$")


def _match_all(values: pa.Array, pattern: str) -> bool:
    """Test a small sample first, which rejects most text columns."""
    return all(
        _match_pattern(subset, pattern).false_count == 0
        for subset in (values[:_SAMPLE_SIZE], values)
    )


def _contains_any(values: pa.Array, pattern: str) -> bool:
    return pc.match_substring_regex(values, pattern).true_count > 0


def _find_first(cells: pa.Array, mask: pa.Array, line_numbers: IntArray) -> tuple[int, str] | None:
    """Return the line number and text of the first cell for which `mask` is true."""
    index = pc.index(mask, True).as_py()
    return (int(line_numbers[index]), cells[index].as_py()) if index >= 0 else None
