"""In-memory upgrades of the tables of older corpus formats. The stored files are not changed."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from notegram.corpus import schemas
lazy from notegram.corpus import near_duplicates
lazy from notegram.music.parts import count_part_notes
lazy from notegram.music.upgrade import upgrade_events

type ReadTable = Callable[[str, list[str] | None], pa.Table]
"""Returns some columns, or all for None, of the named table of one chunk."""

FORMAT_1_TABLES = ("sources", "works", "events")
_CHANGED_IN_FORMAT_2 = {
    "sources": {"encoding"},
    "works": {"status"},
    "events": {"melody", "lead", "causal_tonic"},
}


def upgrade_reader(read_table: ReadTable, format_version: int) -> ReadTable:
    """Convert `read_table`, which reads tables of `format_version`, to the current format."""
    for version in range(format_version, schemas.FORMAT_VERSION):
        read_table = _MIGRATIONS[version](read_table)
    return read_table


def _upgrade_from_format_1(read_stored: ReadTable) -> ReadTable:
    def read_table(table_name: str, columns: list[str] | None) -> pa.Table:
        schema = schemas.TABLE_SCHEMAS[table_name]
        unchanged = set(schema.names) - _CHANGED_IN_FORMAT_2.get(table_name, set(schema.names))
        if columns is not None and table_name in FORMAT_1_TABLES and unchanged.issuperset(columns):
            return read_stored(table_name, columns)
        table = _FORMAT_2_BUILDERS[table_name](read_stored)
        user_columns = [name for name in table.column_names if name not in schema.names]
        return table.select(schema.names + user_columns if columns is None else columns)

    return read_table


def _build_sources(read_stored: ReadTable) -> pa.Table:
    sources = read_stored("sources", None)
    return sources.append_column("encoding", pa.nulls(len(sources), pa.string()))


def _build_works(read_stored: ReadTable) -> pa.Table:
    works, sources = read_stored("works", None), read_stored("sources", ["source", "status"])
    names = works.column_names
    for index, name in enumerate(names):
        if name.lower() in _CHANGED_IN_FORMAT_2["works"]:  # a metadata column
            names[index] = schemas.avoid_collision(name, names)
    statuses = sources["status"].take(pc.index_in(works["source"], sources["source"]))
    return works.rename_columns(names).append_column("status", statuses)


def _build_events(read_stored: ReadTable) -> pa.Table:
    works = read_stored("works", ["work_id", "kind", "written_notes", "divisions", "key_source"])
    events = read_stored("events", None)
    return upgrade_events(works, events) if len(events) else schemas.EVENTS.empty_table()


def _build_parts(read_stored: ReadTable) -> pa.Table:
    tables = [schemas.PARTS.empty_table(), count_part_notes(_build_events(read_stored))]
    return pa.concat_tables(tables, promote_options="default")


def _build_signatures(read_stored: ReadTable) -> pa.Table:
    works = read_stored("works", ["work_id", "kind", "notes", "written_notes", "fingerprint"])
    columns = near_duplicates.EVENT_COLUMNS
    events = read_stored("events", ["melody" if name == "lead" else name for name in columns])
    return near_duplicates.tabulate_signatures(works, events.rename_columns(columns))


_FORMAT_2_BUILDERS = {
    "sources": _build_sources,
    "works": _build_works,
    "events": _build_events,
    "parts": _build_parts,
    "signatures": _build_signatures,
}
_MIGRATIONS = {1: _upgrade_from_format_1}
"""The function that upgrades each format to the next."""
