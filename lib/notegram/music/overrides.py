"""Applying the user's key and melody part to rows of the works table."""

import re
import unicodedata
from collections import defaultdict
from functools import cache

import pyarrow as pa

from notegram.music import pitch
from notegram.music.key_names import TONIC_OFFSETS, parse_mode, parse_tonic

USER_KEY_SOURCE = "user"
NO_MATCHING_PART = 0
"""The part number of a work in which no part has the requested name or number."""

_KEY_COLUMNS = ("tonic", "mode", "key_source")
_MODES_WITH_MAJOR_THIRD = ("major", "lydian", "mixolydian")
_MODE_BY_PITCH_CLASS = {pitch.get_pitch_class(n): mode for mode, n in TONIC_OFFSETS.items()}

type _Key = tuple[str | None, str | None, str | None]
type _Strings = pa.Array | pa.ChunkedArray


def override_keys(works: pa.Table, tonics: _Strings | None, modes: _Strings | None) -> pa.Table:
    """Return `works` with the user's `tonic` and `mode`, and with `key_source` set to `user`.

    Args:
        works: A table with `kind`, `tonic`, `mode` and `key_source`. Scores take both values,
            diatonic tunes only the mode, and other kinds neither.
        tonics: One name for `parse_tonic` per work, null where none is given; None if all are.
        modes: Likewise for `parse_mode`.
    """
    if not len(works):
        return works
    user_columns = (
        [None] * len(works) if values is None else values.to_pylist() for values in (tonics, modes)
    )
    stored_keys = zip(*(works[name].to_pylist() for name in _KEY_COLUMNS), strict=True)
    keys = map(
        cache(_override_key), works["kind"].to_pylist(), stored_keys, *user_columns, strict=True
    )
    for name, values in zip(_KEY_COLUMNS, zip(*keys, strict=True), strict=True):
        works = works.set_column(
            works.column_names.index(name), name, pa.array(values, pa.string())
        )
    return works


def _override_key(kind: str, stored: _Key, tonic_name: str | None, mode_name: str | None) -> _Key:
    """Return the key of one work. A missing tonic or mode follows from the `stored` key."""
    stored_tonic, stored_mode, source = stored
    tonic = parse_tonic(tonic_name) if tonic_name and tonic_name.strip() else None
    mode = parse_mode(mode_name) if mode_name and mode_name.strip() else None
    if kind == "degrees" and mode:
        return None, mode, USER_KEY_SOURCE
    if kind != "score" or not stored_tonic or not stored_mode or (tonic is None and not mode):
        return stored
    # `format_tonic` may write more accidentals than `parse_tonic` accepts.
    stored_fifths = parse_tonic(stored_tonic[0]) + 7 * (
        stored_tonic.count("#") - stored_tonic.count("-")
    )
    signature = stored_fifths - TONIC_OFFSETS[stored_mode]
    if tonic is None:
        tonic = signature + TONIC_OFFSETS[mode] if mode and source == "signature" else stored_fifths
    if mode is None:
        mode = _MODE_BY_PITCH_CLASS.get(pitch.get_pitch_class(tonic - signature), stored_mode)
        if source == "inferred":  # an estimated signature is too uncertain to imply a church mode
            mode = "major" if mode in _MODES_WITH_MAJOR_THIRD else "minor"
    return pitch.format_tonic(tonic), mode, USER_KEY_SOURCE


def find_part_numbers(work_ids: list[int], queries: list[str | None], parts: pa.Table) -> pa.Array:
    """Return the `int16` number of the part that each work's query selects.

    Args:
        work_ids: The works.
        queries: A part number or name for each work; None or a blank gives null. A name selects
            the first part with that name, or else the first whose name contains its words.
        parts: Rows of the parts table, with `work_id`, `part` and `name`.
    """
    split_words = cache(_split_words)
    names_by_work = defaultdict[int, dict[int, str]](dict)
    columns = (parts[column].to_pylist() for column in ("work_id", "part", "name"))
    for work_id, part, name in zip(*columns, strict=True):
        names_by_work[work_id][part] = split_words(name or "")
    numbers = [
        _find_part(split_words(query), names_by_work[work_id]) if query and query.strip() else None
        for work_id, query in zip(work_ids, queries, strict=True)
    ]
    return pa.array(numbers, pa.int16())


def _split_words(name: str) -> str:
    """Return the case-folded words of `name`, separated by single spaces."""
    return " ".join(re.findall(r"\w+", unicodedata.normalize("NFKC", name).casefold()))


def _find_part(query: str, names: dict[int, str]) -> int:
    if query.isdecimal():
        matches = [part for part in names if str(part) == query.lstrip("0")]
    else:
        matches = [part for part, name in names.items() if name == query]
        matches += [part for part, name in names.items() if f" {query} " in f" {name} "]
    return matches[0] if query and matches else NO_MATCHING_PART
