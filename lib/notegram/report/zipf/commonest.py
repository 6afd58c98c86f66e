"""The tables of a pool's most frequent units."""

from notegram.report.formatting import format_integer, format_significant
from notegram.report.html import Block, Columns, CommandHint, Section, Table
from notegram.report.result_reader import Row
from notegram.report.zipf.kind_results import KindResults
from notegram.report.zipf.unit_rows import CurveSet, format_unit

_MAX_ROW_COUNT = 10
_MAX_LABEL_LENGTH = 1000


def build_commonest_blocks(results: KindResults, pool: CurveSet) -> list[Block]:
    """Return the notation of the units of `pool`, and a table for each unit."""
    atomic, *compounds = pool.real_rows
    if results.kind == "text":
        return [
            "A hyphen joins the fragments of an nGCA unit, and lengths are in letters.",
            _build_find_hint(" (add --unit ngca for an nGCA unit of one fragment)"),
            *(_build_table(row, row["commonest"], format_unit(row)) for row in compounds),
        ]
    atomic_table = _build_table(atomic, atomic["commonest"], format_unit(atomic))
    count_note = "An nGCA unit's count excludes its occurrences within longer units."
    if results.kind == "tokens":
        return [
            f"A space joins the tokens of an nGCA unit. {count_note}",
            _build_find_hint(options=" --unit tokens"),
            atomic_table,
            *(_build_length_table(row, "several tokens", is_single=False) for row in compounds),
        ]
    single_tables = [_build_length_table(row, "one note", is_single=True) for row in compounds]
    return [
        "A note is its duration in quarter notes and its pitch, with - for flat: 1.0:B-3. Notes"
        f" that begin together are joined by &. {count_note}",
        _build_find_hint(
            " (add --unit gchords for a g-chord of one note)",
            " --written" if results.result.settings["written"] else "",
        ),
        *(_build_length_table(row, "several notes", is_single=False) for row in compounds),
        Section("Single notes", [atomic_table, *single_tables], collapsed=True),
    ]


def _build_find_hint(remark: str = "", options: str = "") -> CommandHint:
    purpose = f"To see where a unit occurs{remark}:"
    return CommandHint(purpose, f'notegram find CORPUS "UNIT"{options}')


def _build_length_table(pool_row: Row, length_text: str, is_single: bool) -> Table:
    types = [row for row in pool_row["commonest"] if (row["length"] == 1) == is_single]
    return _build_table(pool_row, types, f"{format_unit(pool_row)} of {length_text}")


def _build_table(pool_row: Row, types: list[Row], name: str) -> Table:
    values: Columns = {
        "Length": lambda row: format_integer(row["length"]),
        "Count": lambda row: format_integer(row["count"]),
        "Per 1,000": lambda row: format_significant(1000 * row["count"] / pool_row["tokens"], 2),
    }
    labels = {"Unit": _format_label}
    return Table.from_rows(f"The commonest {name}.", types[:_MAX_ROW_COUNT], labels, values, "code")


def _format_label(row: Row) -> str:
    if len(row["token"]) > _MAX_LABEL_LENGTH:
        return "(too long for this page: see commonest.csv)"
    return row["token"]
