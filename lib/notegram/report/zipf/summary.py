"""The terminal summary of the Zipf analysis."""

from collections import Counter

from notegram.report.formatting import format_fixed, format_integer
from notegram.report.html import Columns, Table
from notegram.report.result_reader import Row, StoredResult
from notegram.report.zipf.kind_results import read_pool_rows

# The headers are short, so that a table with groups fits in 80 columns.
_CAPTION = (
    "z and Test (Voitalov's test for a power law) describe the pooled works. Of the single works,"
    " Zipf–Mandelbrot is the better fit in ZM %, and Pass counts those that pass the test."
)


def build_summary(result: StoredResult) -> list[str | Table]:
    """Return a table with one row per group, unit and model of `result`, largest group first."""
    rows, group_sizes = read_pool_rows(result), Counter[str]()
    for row in rows:
        if row["unit"] in ("notes", "words", "tokens"):
            group_sizes[row["group"]] += row["tokens"]
    rows.sort(key=lambda row: -group_sizes[row["group"]])
    labels: Columns = {"Group": lambda row: row["group"], "Unit": _format_unit}
    values: Columns = {
        "Tokens": lambda row: format_integer(row["tokens"]),
        "Types": lambda row: format_integer(row["types"]),
        "z": lambda row: format_fixed(row["z"], 3),
        "Test": lambda row: row["power_law"] or "",
        "ZM %": lambda row: format_integer(
            row["zipf_mandelbrot_share"] and 100 * row["zipf_mandelbrot_share"]
        ),
        "Pass": _format_pass_count,
    }
    table = Table.from_rows(_CAPTION, rows, labels, values)
    if any(row["tested"] for row in rows):
        return [table]
    consequence = "only pools are" if any(row["power_law"] for row in rows) else "nothing is"
    threshold = f"--min-notes {result.settings['min_notes']}"
    return [f"No single work reaches {threshold}, so {consequence} tested for a power law.", table]


def _format_unit(row: Row) -> str:
    return row["unit"] if row["model"] == "real" else f"{row['unit']}, {row['model']}"


def _format_pass_count(row: Row) -> str:
    return f"{row['passed']:,} of {row['tested']:,}" if row["tested"] else ""
