"""The two measures of predictive benefit, and their columns in the result tables."""

from typing import NamedTuple

from notegram.report import formatting
from notegram.report.result_reader import Row


class Interval(NamedTuple):
    """An estimate with its 95% confidence interval. Any of the three may be null."""

    value: float | None
    low: float | None
    high: float | None

    @classmethod
    def from_row(cls, row: Row, column: str) -> Interval:
        """Read `column` and its bounds. Results of format 1 have no cross-work columns."""
        stem = column.removesuffix("_pct")
        return cls(row.get(column), row.get(f"{stem}_low"), row.get(f"{stem}_high"))

    @property
    def sign(self) -> int | None:
        """1 or -1 if the interval excludes zero, 0 if it includes zero, None if there is none."""
        if self.low is None or self.high is None:
            return None
        return (self.low > 0) - (self.high < 0)

    def format_cell(self) -> str:
        return formatting.format_estimate(*self)

    def format_clause(self) -> str:
        """Return a text such as "1.2 points (95% interval 0.1 to 2.3)"."""
        bounds = formatting.format_range(self.low, self.high)
        return f"{formatting.format_fixed(self.value, 1)} points (95% interval {bounds})"


class Measure(NamedTuple):
    label: str
    column_prefix: str

    @property
    def name(self) -> str:
        """Its column in the `entropy` table, and its `measure` in `matched` and `trend`."""
        return f"{self.column_prefix}benefit_pct"

    def get_benefit(self, row: Row) -> Interval:
        """Return this measure's benefit in a `row` of the `entropy` table."""
        return Interval.from_row(row, self.name)

    def get_difference(self, row: Row) -> Interval:
        """Return this measure's difference in a `row` of the `differences` table."""
        return Interval.from_row(row, f"{self.column_prefix}difference")


PAPER = Measure("Paper's benefit", "")
CROSS_WORK = Measure("Cross-work benefit", "cross_work_")
MEASURES = PAPER, CROSS_WORK


def has_disagreement(paper: Interval, cross_work: Interval) -> bool:
    """Return whether both intervals exist and lead to different conclusions."""
    return None not in (paper.sign, cross_work.sign) and paper.sign != cross_work.sign
