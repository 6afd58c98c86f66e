"""Names, order and filters for result rows, each of which describes one unit and model."""

from dataclasses import dataclass

from notegram.report import formatting
from notegram.report.result_reader import Row

UNITS_BY_KIND = {
    "score": ["notes", "gchords", "ngca"],
    "text": ["fragments", "words", "ngca"],
    "tokens": ["tokens", "ngca"],
}
"""The atomic unit first, then the compound units."""
SIZE_NOUNS = {"score": "note", "text": "word", "tokens": "token"}
"""What `min_notes` counts."""
ESTIMATOR_NAMES = {"gamma_hill": "Hill", "gamma_moment": "Moments", "gamma_kernel": "Kernel"}
KEY_COLUMNS = ["kind", "unit", "model"]

INVALID_SLOPE_CAUSE = "an opening that repeats a few units many times"

_UNIT_NAMES = {"gchords": "g-chords", "ngca": "nGCA units"}


def format_unit(row: Row) -> str:
    """Return the unit and model of `row` for use within a sentence."""
    name = _UNIT_NAMES.get(row["unit"]) or row["unit"]
    return name if row["model"] == "real" else f"{name}, {row['model']}"


def format_unit_label(row: Row) -> str:
    """Return the unit and model of `row` for a legend or a table cell."""
    return formatting.capitalize_first(format_unit(row))


def get_unit_index(row: Row) -> int:
    """Return the position of the unit of `row` in `UNITS_BY_KIND`."""
    return UNITS_BY_KIND[row["kind"]].index(row["unit"])


def drop_shuffled(rows: list[Row]) -> list[Row]:
    """Return `rows` without those of the null model."""
    return [row for row in rows if row["model"] == "real"]


def sort_by_unit(rows: list[Row]) -> list[Row]:
    """Return `rows` sorted by unit, with each shuffled row after its real one."""
    return sorted(rows, key=lambda row: (get_unit_index(row), row["model"]))


def filter_by_unit(rows: list[Row], key: Row) -> list[Row]:
    """Return the `rows` that have the kind, unit and model of `key`."""
    return [row for row in rows if all(row[name] == key[name] for name in KEY_COLUMNS)]


def has_invalid_heaps_slope(row: Row) -> bool:
    """Return whether `heaps_nu` exceeds 1.00, which Heaps' law rules out since V(i) <= i."""
    return round(row["heaps_nu"] or 0, 2) > 1


@dataclass(frozen=True)
class CurveSet:
    """The rows of one work or pool whose curves are plotted, sorted by unit."""

    title: str
    figure_prefix: str
    rows: list[Row]

    @property
    def real_rows(self) -> list[Row]:
        return drop_shuffled(self.rows)

    @property
    def is_monophonic(self) -> bool:
        atomic, compound, *_ = self.real_rows
        return compound["unit"] == "gchords" and compound["tokens"] == atomic["tokens"]

    def describe_overlap(self) -> str:
        """Return a sentence that says that two curves coincide, or "" if none do."""
        return "Each g-chord is one note, so those two coincide." if self.is_monophonic else ""
