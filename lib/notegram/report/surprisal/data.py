"""The part of the surprisal results that the chapter shows: per-work means and a few melodies."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from notegram.errors import NotegramError
from notegram.report.result_reader import Row, StoredResult
from notegram.report.sampling import TopRows
from notegram.report.works import WorkSample

_NOTE_COLUMNS = ["part", "bar", "onset", "pitch", "symbol", "ic", "entropy", "ic_ltm", "ic_stm"]


def get_model_names(result: StoredResult) -> dict[str, str]:
    """Return the name of each model in `result`, by the suffix of its columns."""
    if result.settings.get("model") == "mixture":
        return {"": "Mixture"}
    match result.settings.get("stores", "both").rstrip("+"):
        case "ltm":
            return {"": "Long-term", "_stm": "Short-term"}
        case "stm":
            return {"": "Short-term", "_ltm": "Long-term"}
    return {"": "Combined", "_ltm": "Long-term", "_stm": "Short-term"}


@dataclass(frozen=True)
class WorkMeans:
    """Rows of the `surprisal` table."""

    rows_by_position: dict[int, Row]
    """The listed works, by their position among the used works, which is the table's order."""
    random_rows: list[Row]
    min_ic_row: Row
    max_ic_row: Row

    @classmethod
    def from_result(cls, result: StoredResult, sample: WorkSample) -> Self:
        """Read the means of the works in `sample`, and find the extremes among all works."""
        listed_positions = pa.array([work["position"] for work in sample.listed_works])
        rows_by_position: dict[int, Row] = {}
        min_rows, max_rows = TopRows(1, "ic", "position"), TopRows(1, "-ic", "position")
        for batch in result.iterate_batches("surprisal"):
            positions = np.arange(len(batch)) + min_rows.total_row_count
            means = pa.table(batch).append_column("position", [positions])
            min_rows.add_rows(means)
            max_rows.add_rows(means)
            listed_means = means.filter(pc.is_in(means["position"], listed_positions))
            rows_by_position |= {row["position"]: row for row in listed_means.to_pylist()}
        if min_rows.total_row_count != sample.total_count:
            raise NotegramError(
                f"the surprisal table in {result.directory} has {min_rows.total_row_count:,} rows, "
                f"expected {sample.total_count:,}; run `notegram surprisal` again"
            )
        random_rows = [rows_by_position[work["position"]] for work in sample.random_works]
        return cls(rows_by_position, random_rows, *min_rows.get_rows(), *max_rows.get_rows())

    def get_row(self, work: Row) -> Row:
        """Return the means of one of the sample's listed works."""
        return self.rows_by_position[work["position"]]


@dataclass(frozen=True)
class ScoredMelody:
    """The per-note results of one work."""

    work: Row
    notes: pa.Table
    """With their one-based `number`. Under `--melody parts`, those of the first part."""
    part_count: int

    @classmethod
    def from_result(cls, result: StoredResult, work: Row) -> Self:
        """Read the notes of `work`."""
        notes = result.read_work_rows("surprisal", work, _NOTE_COLUMNS)
        part_count = 1
        if result.settings["melody"] == "parts":
            parts = notes["part"].fill_null(0)
            notes, part_count = notes.filter(pc.equal(parts, parts[0])), len(parts.unique())
        notes = notes.append_column("number", [np.arange(len(notes)) + 1])
        return cls(work, notes, part_count)

    def get_peaks(self, count: int) -> list[Row]:
        """Return the `count` notes with the highest information content; ties keep their order."""
        return self.notes.sort_by([("ic", "descending")])[:count].to_pylist()
