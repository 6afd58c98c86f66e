"""Indexes the parts, bars and events of a partwise or timewise document."""

import re
from bisect import bisect_right
from collections import defaultdict
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from notegram.array_types import IntArray
from notegram.errors import ReadError
from notegram.limits import MAX_NOTES, MAX_PARTS
from notegram.readers.xml_query import Query
from notegram.readers.xml_tree import Element

_MEASURES = Query({"measure": "@number @non-controlling"})
_PARTS = Query({"part": "@id"})
_EVENTS = Query(dict.fromkeys(["note", "backup", "forward", "attributes"], ""))
_BAR_NUMBER = re.compile(r"\d{1,9}", re.ASCII)
_NO_NODE = -1


class _Measure(NamedTuple):
    label: str
    number: int | None
    """The integer at the start of `label`."""
    is_non_controlling: bool


class Layout:
    """The events of a document, ordered by part and then by bar.

    An event is a `<note>`, `<backup>`, `<forward>` or `<attributes>`. A cell is one bar of one
    part; cells are numbered through all parts.
    """

    def __init__(self, root: Element) -> None:
        self.document = root.document
        self.part_ids: list[str] = []
        self.part_cell_starts: list[int] = []
        """The first cell of each part, followed by the number of cells."""
        self._bars: list[_Measure] = []
        self._measure_nodes = np.empty(0, np.int64)
        is_partwise = root.name == "score-partwise"
        cells = self._index_partwise(root) if is_partwise else self._index_timewise(root)
        self.event_nodes, self.event_cells = _EVENTS.select_children(self.document, cells)
        self.attribute_events = self.document.has_name(self.event_nodes, "attributes").nonzero()[0]
        self.cell_event_starts = self.event_cells.searchsorted(np.arange(len(cells) + 1))
        """The first event of each cell, followed by the number of events."""
        self.part_event_starts: list[int] = self.cell_event_starts[self.part_cell_starts].tolist()

    def _index_partwise(self, root: Element) -> IntArray:
        parts = np.array(self.document.find_nodes(root.node, "part"), np.int64)
        self.part_ids = self._read_part_ids(parts)
        cells, part_indices = _MEASURES.select_children(self.document, parts)
        bar_counts = np.bincount(part_indices, minlength=len(parts)).tolist()
        bar_count = max(bar_counts, default=0)
        _check_grid_size(len(parts), bar_count)
        self.part_cell_starts = list(accumulate(bar_counts, initial=0))
        self._measure_nodes = cells
        start = self.part_cell_starts[bar_counts.index(bar_count)] if bar_counts else 0
        self._bars = self._read_measures(cells[start : start + bar_count])
        return cells

    def _index_timewise(self, root: Element) -> IntArray:
        """Return `_NO_NODE` for each cell that is missing from its bar."""
        measures = _MEASURES.select_children(self.document, np.array([root.node], np.int64)).nodes
        self._measure_nodes, self._bars = measures, self._read_measures(measures)
        nodes, bars = _PARTS.select_children(self.document, measures)
        ids = self._read_part_ids(nodes)
        positions = np.arange(len(bars)) - bars.searchsorted(bars)
        parts: dict[str | int, dict[int, int]] = defaultdict(dict)
        for part_id, position, bar, node in zip(
            ids, positions.tolist(), bars.tolist(), nodes.tolist(), strict=True
        ):
            if parts[part_id or position].setdefault(bar, node) != node:
                raise ReadError(f"bar {bar + 1} contains part {part_id[:40]!r} twice")
        _check_grid_size(len(parts), len(measures))
        self.part_ids = list(map(str, parts))
        self.part_cell_starts = [index * len(measures) for index in range(len(parts) + 1)]
        cells = [part.get(bar, _NO_NODE) for part in parts.values() for bar in range(len(measures))]
        return np.array(cells, np.int64)

    def _read_part_ids(self, nodes: IntArray) -> list[str]:
        return _PARTS.read_records(self.document, nodes).parse_each(_parse_part_id)

    def _read_measures(self, nodes: IntArray) -> list[_Measure]:
        return _MEASURES.read_records(self.document, nodes).parse_each(_parse_measure)

    def has_non_controlling_bars(self) -> bool:
        """Return whether any bar is marked as not aligned with those of the other parts."""
        return any(
            measure.is_non_controlling for measure in self._read_measures(self._measure_nodes)
        )

    def get_bar_numbers(self, first_number: int) -> list[int]:
        """Return the printed numbers; a label such as `X1` repeats the previous number.

        Args:
            first_number: The number of the first bar if it has none.
        """
        numbers: list[int] = []
        for label, number, _ in self._bars:
            if number is None:
                number = numbers[-1] + (not label) if numbers else first_number
            numbers.append(number)
        return numbers

    def locate_event(self, event: int) -> tuple[int, int]:
        """Return the part index and the bar index of the event with index `event`."""
        return self.locate_cell(self.event_cells.item(event))

    def locate_cell(self, cell: int) -> tuple[int, int]:
        """Return the part index and the bar index of the cell with index `cell`."""
        part = bisect_right(self.part_cell_starts, cell) - 1
        return part, cell - self.part_cell_starts[part]

    def format_location(self, event: int) -> str:
        """Return the part and bar of the event with index `event`, for a message."""
        part, bar = self.locate_event(event)
        return f"part {part + 1}, bar {self._bars[bar].label[:20] or bar + 1}"


def _check_grid_size(part_count: int, bar_count: int) -> None:
    if part_count > MAX_PARTS:
        raise ReadError(f"the work exceeds the limit of {MAX_PARTS:,} parts")
    if part_count * bar_count > MAX_NOTES:
        raise ReadError(f"the parts together exceed the limit of {MAX_NOTES:,} bars")


@lru_cache(maxsize=4096)
def _parse_measure(record: bytes) -> _Measure:
    fields = _MEASURES.parse_record(record)
    label = fields.get_text("@number")
    digits = _BAR_NUMBER.match(label)
    is_non_controlling = fields.get_text("@non-controlling") == "yes"
    return _Measure(label, int(digits[0]) if digits else None, is_non_controlling)


@lru_cache(maxsize=256)
def _parse_part_id(record: bytes) -> str:
    return _PARTS.parse_record(record).get_text("@id")
