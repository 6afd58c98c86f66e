"""Indexes the bars, voices and events of the staves of a MuseScore document."""

from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from notegram.array_types import IntArray
from notegram.errors import ReadError
from notegram.readers.musescore.events import EVENT_QUERY, parse_event
from notegram.readers.notation import WarningLog
from notegram.readers.xml_numbers import parse_integer, parse_positive
from notegram.readers.xml_query import Query, expand_rows
from notegram.readers.xml_tree import Element

_MEASURES = Query(
    {
        "Measure": "@len multiMeasureRest? irregular noOffset "
        "LayoutBreak/subtype LayoutBreak/startWithMeasureOne"
    }
)
_VOICES = Query({"voice": ""})


class Measure(NamedTuple):
    """The properties of one `<Measure>`."""

    is_multi_bar_rest: bool
    """A multi-bar rest is stored as an extra measure, in addition to the bars that it covers."""
    is_counted: bool
    restarts_numbering: bool
    quarters: Fraction | None = None
    """The length, if it differs from the time signature's."""
    number_offset: int = 0
    defect: str = ""


class Layout:
    """The events of some staves, ordered by staff, bar and voice.

    A run is the events of one voice in one bar. Version 2 has no `<voice>` elements: it writes all
    voices of a bar as one run, and jumps back with `<tick>`.
    """

    def __init__(self, staves: list[Element], has_voices: bool, warnings: WarningLog) -> None:
        """Index the `<Staff>` elements `staves`; `has_voices` is false for version 2."""
        self.document = staves[0].document
        self.has_voices = has_voices
        self._staves = staves
        self.bars: list[Measure] = []
        """The measures of the first staff, which define the bars of all staves."""
        runs, self.run_staves, self.run_bars = self._index_measures(warnings)
        self.run_voices = np.ones(len(runs), np.int64)
        if has_voices:
            runs, measures = _VOICES.select_children(self.document, runs)
            self.run_staves, self.run_bars = self.run_staves[measures], self.run_bars[measures]
            self.run_voices = _number_within_groups(measures) + 1
        self.event_nodes, self.event_runs = EVENT_QUERY.select_children(self.document, runs)
        self.run_event_starts = self.event_runs.searchsorted(np.arange(len(runs) + 1))
        """The first event of each run, followed by the number of events."""
        records = EVENT_QUERY.read_records(self.document, self.event_nodes)
        self.distinct_events = list(map(parse_event, records.distinct))
        self.event_ids = records.ids
        """For each event, its index into `distinct_events`."""
        columns = expand_rows([event[:5] for event in self.distinct_events], 5, records.ids)
        self.kinds, self.graces, self.is_small, self.has_lyric, self.named_voices = columns
        for index, event in enumerate(self.distinct_events):
            if event.defect:
                warnings.add_defect(event.defect, self.format_location(records.find_first(index)))

    def _index_measures(self, warnings: WarningLog) -> tuple[IntArray, IntArray, IntArray]:
        """Return the node, the staff index and the bar index of each measure."""
        staff_nodes = np.array([staff.node for staff in self._staves], np.int64)
        nodes, staves = _MEASURES.select_children(self.document, staff_nodes)
        ids, records = _MEASURES.read_records(self.document, nodes)
        measures = list(map(_parse_measure, records))
        if any(measure.is_multi_bar_rest for measure in measures):
            is_bar = np.array([not measure.is_multi_bar_rest for measure in measures])[ids]
            nodes, staves, ids = nodes[is_bar], staves[is_bar], ids[is_bar]
        self.bars = [measures[index] for index in ids[: staves.searchsorted(1)].tolist()]
        bars = _number_within_groups(staves)
        is_in_score = bars < len(self.bars)
        if is_in_score.all():
            return nodes, staves, bars
        warnings.add("bars after the end of the first staff were excluded")
        return nodes[is_in_score], staves[is_in_score], bars[is_in_score]

    def format_location(self, event: int) -> str:
        """Return the staff and bar of the event with index `event`, for a message."""
        run = self.event_runs[event]
        staff_id = self._staves[self.run_staves[run]].find_text("@id") or "?"
        return f"staff {staff_id[:9]}, bar {self.run_bars[run] + 1}"


def _number_within_groups(groups: IntArray) -> IntArray:
    """Return each item's index among the equal items of the sorted array `groups`."""
    return np.arange(len(groups)) - groups.searchsorted(groups)


@lru_cache(maxsize=1024)
def _parse_measure(record: bytes) -> Measure:
    fields = _MEASURES.parse_record(record)
    measure = Measure(
        is_multi_bar_rest="multiMeasureRest" in fields,
        is_counted="irregular" not in fields or fields.get_text("irregular") == "0",
        restarts_numbering="section" in fields.get("LayoutBreak/subtype", ())
        and "0" not in fields.get("LayoutBreak/startWithMeasureOne", ()),
    )
    try:
        if length := fields.get_text("@len"):
            measure = measure._replace(quarters=4 * parse_positive(length, "a bar's len"))
        offset = parse_integer(fields.get_text("noOffset") or "0", "<noOffset>", -(10**6), 10**6)
    except ReadError as error:
        return measure._replace(defect=f"{error}, so it was ignored")
    return measure._replace(number_offset=offset)
