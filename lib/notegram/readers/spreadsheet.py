"""A streaming CSV parser for files that are exported from spreadsheets or typed."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import BinaryIO, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from notegram.array_types import IntArray
from notegram.errors import ReadError
from notegram.readers.decoding import decode_plain_text

_DELIMITERS = ",;\t|"
_MAX_HEADER_LINE = 100
_BATCH_CHARACTERS = 2**22
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MISSING_VALUES = (
    *("", "NA", "N/A", "n/a", "NULL", "NaN"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"),
)
# A byte order mark precedes the repeated header of concatenated files.
_PADDING = " \t\n\u00a0\u202f\u3000\u200b\ufeff"


class CsvBatch(NamedTuple):
    """Consecutive rows, without blank rows and repeated headers."""

    columns: list[pa.Array]
    """One string array per header cell: trimmed, in NFC, and null where the value is missing."""
    line_numbers: IntArray
    """The 1-based line on which each row starts."""


@contextmanager
def open_csv_text(file: BinaryIO, encoding: str) -> Iterator[TextIO]:
    """Decode `file` incrementally, converting line endings to line feeds.

    Args:
        file: A seekable binary file.
        encoding: A codec name.

    Raises:
        ReadError: The file is a workbook, or is invalid in `encoding`.
    """
    file.seek(0)
    if file.read(4) in _WORKBOOK_SIGNATURES:
        raise ReadError("the file is a workbook or an archive; save the sheet as CSV")
    file.seek(0)
    try:
        with io.TextIOWrapper(io.BufferedReader(file, 2**20), encoding) as stream:  # type: ignore[type-var]
            yield stream
    except UnicodeDecodeError as error:
        context = error.object[max(0, error.start - 30) : error.start].decode(encoding, "ignore")
        raise ReadError(
            f"the byte after {context!r} is invalid in the encoding {encoding}; "
            "save the file as UTF-8"
        ) from None


class CsvReader:
    """Iterates over the rows below the header, in batches of bounded size.

    Args:
        stream: The decoded file, with line feeds as line terminators.
        key_names: Lower-case column names. The header is the first line that has one as a cell.

    Raises:
        ReadError: There is no header or, during iteration, a row is malformed.
    """

    def __init__(self, stream: TextIO, key_names: Collection[str]) -> None:
        self._stream = stream
        self.header_line_number, header_line, delimiters = _find_header(stream, key_names)
        # The appended delimiter gives the sniffer something to detect in a one-column header.
        dialect = csv.Sniffer().sniff(header_line.rstrip("\n") + delimiters[0], delimiters)
        self.delimiter, self._quote = dialect.delimiter, dialect.quotechar or '"'
        delimiter, quote = re.escape(self.delimiter), self._quote
        quoted = f"{quote}(?:[^{quote}\n]|{quote}{quote})*{quote}"
        cell = f"(?:{quoted} *| *(?:[^{quote}{delimiter}\n ][^{delimiter}\n]*)?)"
        self._single_line_rows = f"^(?:{cell}[{delimiter}\n])*{cell}$"
        self._padded_cell = re.compile(f"((?:^|{delimiter}) *{quoted}) +(?={delimiter}|$)")
        self._ditto_mark = re.compile(f"{delimiter} *{quote} *(?:{delimiter}|$)")
        # A comma before a space is punctuation, unless the header is written that way too.
        is_spaced = f"{self.delimiter} " in header_line
        self._cell_boundary = re.compile(delimiter if is_spaced else f"{delimiter}(?! )")

        self._line_count = self.header_line_number - 1
        _, cells, _ = next(self._iterate_records([header_line]))
        self.header = [unicodedata.normalize("NFC", cell.strip(_PADDING)) for cell in cells]
        self._schema = pa.schema({str(index): pa.string() for index in range(len(cells))})

    def __iter__(self) -> Iterator[CsvBatch]:
        while lines := self._stream.readlines(_BATCH_CHARACTERS):
            batch = self._parse_rectangular(lines) or self._parse_irregular(lines)
            yield self._clean_batch(batch)

    def _parse_rectangular(self, lines: list[str]) -> CsvBatch | None:
        """Parse with Arrow, or return None unless each line is one complete, well-quoted row."""
        data = b"".join([unicodedata.normalize("NFC", line).encode() for line in lines])
        if b"\0" in data or b"\x1b" in data:
            return None
        # Arrow accepts malformed quoting and drops the quotes.
        text = pa.scalar(data, pa.binary())
        if not pc.match_substring_regex(text, self._single_line_rows).as_py():
            return None
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(
                    column_names=self._schema.names, use_threads=False, block_size=len(data) + 1
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.delimiter, quote_char=self._quote, ignore_empty_lines=False
                ),
                arrow_csv.ConvertOptions(column_types=self._schema),
            )
        except ValueError:
            return None
        line_numbers = self._line_count + 1 + np.arange(len(lines))
        self._line_count += len(lines)
        return CsvBatch([column.combine_chunks() for column in table.columns], line_numbers)

    def _parse_irregular(self, lines: list[str]) -> CsvBatch:
        """Parse with the `csv` module, which is slower but allows short and multi-line rows."""
        line_numbers, rows, width = [], [], len(self.header)
        for line_number, cells, row_lines in self._iterate_records(lines):
            self._validate_row(line_number, cells, row_lines)
            line_numbers.append(line_number)
            rows.append(cells[:width] + [""] * (width - len(cells)))
        columns = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
        return CsvBatch(columns, np.array(line_numbers, np.int64))

    def _iterate_records(self, lines: list[str]) -> Iterator[tuple[int, list[str], list[str]]]:
        """Yield the line number, cells and physical lines of each row that starts in `lines`."""
        row_lines: list[str] = []

        def iterate_lines() -> Iterator[str]:
            for line in chain(lines, self._stream):
                row_lines.append(line)
                line = _remove_control_codes(line, self._line_count + len(row_lines))
                if f"{self._quote} " in line:
                    line = self._padded_cell.sub(r"\1", line)
                yield unicodedata.normalize("NFC", line.rstrip(" \n")) + "\n"

        reader = csv.reader(
            iterate_lines(),
            delimiter=self.delimiter,
            quotechar=self._quote,
            skipinitialspace=True,
            strict=True,
        )
        while reader.line_num < len(lines):
            row_lines.clear()
            line_number = self._line_count + 1
            try:
                cells = next(reader)
            except csv.Error as error:
                raise self._create_quoting_error(line_number, str(error)) from None
            self._line_count += len(row_lines)
            yield line_number, cells, row_lines

    def _validate_row(self, line_number: int, cells: list[str], row_lines: list[str]) -> None:
        width = len(self.header)
        if "".join(cells[width:]).strip():
            raise ReadError(
                f"line {line_number}: {len(cells)} cells under a header of {width}; "
                f"put quotes around a value that contains {self.delimiter!r}"
            )
        # Two stray quotes, such as ditto marks, are valid CSV that merges cells or rows.
        if len(cells) < width and self.delimiter in map(str.strip, cells):
            raise self._create_quoting_error(line_number, "two quotes enclose only a delimiter")
        if len(row_lines) > 1:
            outer_lines = row_lines[0], row_lines[-1]
            if all(map(self._ditto_mark.search, outer_lines)) or all(
                len(self._cell_boundary.split(line)) == width for line in outer_lines
            ):
                cause = f"it would merge the rows up to line {self._line_count} into one cell"
                raise self._create_quoting_error(line_number, cause)

    def _create_quoting_error(self, line_number: int, cause: str) -> ReadError:
        return ReadError(
            f"line {line_number}: a quote is not closed at the end of its cell ({cause}); write "
            'out ditto marks, and double the quotes inside a quoted value: """Trout"" Quintet"'
        )

    def _clean_batch(self, batch: CsvBatch) -> CsvBatch:
        columns, missing_values = [], pa.array(_MISSING_VALUES)
        is_blank = is_header = pa.scalar(True)
        for name, cells in zip(self.header, batch.columns, strict=True):
            values = pc.utf8_trim(cells, _PADDING)
            is_missing = pc.is_in(values, missing_values)
            is_blank = pc.and_(is_blank, is_missing)
            if name:
                is_header = pc.and_(is_header, pc.equal(values, name))
            columns.append(pc.if_else(is_missing, None, values))
        is_data = pc.invert(pc.or_(is_blank, is_header))
        if is_data.false_count == 0:
            return CsvBatch(columns, batch.line_numbers)
        line_numbers = batch.line_numbers[is_data.to_numpy(zero_copy_only=False)]
        return CsvBatch([column.filter(is_data) for column in columns], line_numbers)


def _remove_control_codes(line: str, line_number: int) -> str:
    """Remove ANSI escape sequences from `line`; raise `ReadError` if it contains a NUL."""
    if "\0" in line:
        raise ReadError(
            f"line {line_number}: a NUL byte, so the file is binary or its encoding was not "
            "detected; save it as UTF-8 CSV"
        )
    return decode_plain_text(line.encode(), "utf-8") if "\x1b" in line else line


def _find_header(stream: TextIO, key_names: Collection[str]) -> tuple[int, str, str]:
    """Consume lines up to the header; return its line number, text and candidate delimiters."""
    delimiters, first_line = _DELIMITERS, ""
    for line_number, line in enumerate(islice(stream, _MAX_HEADER_LINE), 1):
        line = _remove_control_codes(line, line_number).removeprefix("\ufeff")
        if line_number == 1 and (declaration := re.match('"?sep=(.)', line, re.IGNORECASE)):
            delimiters = declaration[1]
        boundary, padding = f"[{re.escape(delimiters)}]", "[ \u00a0\"']{0,200}"
        key_cell = f"(^|{boundary}){padding}(?:{'|'.join(key_names)}){padding}($|{boundary})"
        if match := re.search(key_cell, line, re.IGNORECASE):
            return line_number, line, match[1] + match[2] or delimiters
        first_line = first_line or line.strip()
    if not first_line:
        raise ReadError("the file is empty")
    raise ReadError(
        f"no column is named {' or '.join(map(repr, key_names))} (delimited by commas, "
        f"semicolons, tabs or vertical bars); the file starts with {first_line[:60]!r}"
    )
