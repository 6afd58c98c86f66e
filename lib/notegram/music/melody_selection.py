"""Selecting the melody rows of stored events, under the user's key and melody part."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from notegram import arrow_arrays
from notegram.array_types import IntArray
from notegram.music import pitch
from notegram.music.key_names import MODES, parse_tonic
from notegram.music.overrides import USER_KEY_SOURCE
from notegram.music.runs import find_run_starts

_COLUMN_BY_RULE = {"auto": "melody", "lead": "lead", "parts": "top_line"}


def get_required_columns(
    rule: str, viewpoint_columns: Sequence[str] = (), causal_keys: bool = False
) -> list[str]:
    """Return the event columns that `apply_keys` and `select_melody_rows` read.

    Args:
        rule: The value of `--melody`.
        viewpoint_columns: The columns that the caller reads.
        causal_keys: The argument of `apply_keys`.
    """
    columns = ["work_id", "part", "mode", "top_line", _COLUMN_BY_RULE[rule]]
    if rule == "auto":
        columns.append("onset")
    if causal_keys and "tonic" in viewpoint_columns:
        columns.append("causal_tonic")
    return list(dict.fromkeys(columns))


def apply_keys(works: pa.Table, events: pa.Table, causal_keys: bool = False) -> pa.Table:
    """Return `events` with the `tonic` and `mode` that an analysis uses.

    Args:
        works: The works of `events`. Where `key_source` is `user`, their key replaces the keys
            of all their events.
        events: Events with `work_id` and `mode`, and optionally `tonic`.
        causal_keys: Replace `tonic` with `causal_tonic`, which does not depend on later notes.
    """
    has_tonic = "tonic" in events.column_names
    if causal_keys and has_tonic:
        events = _replace_column(events, "tonic", events["causal_tonic"])
    if "key_source" not in works.column_names:
        return events
    works = works.filter(pc.equal(works["key_source"], USER_KEY_SOURCE))
    if not len(works):
        return events
    work_indices = pc.index_in(events["work_id"], works["work_id"])
    if has_tonic:
        tonics = [name and _get_tonic_pitch_class(name) for name in works["tonic"].to_pylist()]
        user_tonics = pa.array(tonics, events["tonic"].type).take(work_indices)
        events = _replace_column(events, "tonic", pc.coalesce(user_tonics, events["tonic"]))
    mode_names = arrow_arrays.wrap_strings(MODES)
    stored_modes = events["mode"].combine_chunks()
    mode_indices = pc.coalesce(
        pc.index_in(works["mode"], mode_names).take(work_indices),
        pc.index_in(stored_modes.dictionary, mode_names).take(stored_modes.indices),
    )
    modes = pa.DictionaryArray.from_arrays(mode_indices.combine_chunks(), mode_names)
    return _replace_column(events, "mode", modes)


def select_melody_rows(
    works: pa.Table, events: pa.Table, rule: str, mode: str | None = None
) -> IntArray:
    """Return the indices of the melody's `events`, by work and then in time order.

    Args:
        works: The works of `events`. A non-null `melody_part` selects that part's top line.
        events: Events in stored order, with `get_required_columns(rule)`.
        rule: The value of `--melody`. For `parts` the order is by work, part and time, and
            `melody_part` is ignored.
        mode: Keep only the events in this mode; None keeps all.
    """
    if not len(events):
        return np.zeros(0, np.int64)
    is_selected = events[_COLUMN_BY_RULE[rule]].to_numpy()
    has_user_parts = "melody_part" in works.column_names and pc.count(works["melody_part"]).as_py()
    if has_user_parts and rule != "parts":
        user_parts = works["melody_part"].take(pc.index_in(events["work_id"], works["work_id"]))
        is_user_melody = pc.and_(pc.equal(events["part"], user_parts), events["top_line"])
        is_selected = pc.coalesce(is_user_melody, events[_COLUMN_BY_RULE[rule]]).to_numpy()
    if mode:
        modes = events["mode"].combine_chunks()
        is_in_mode = pc.equal(modes.dictionary, mode).take(modes.indices).fill_null(False)
        is_selected = is_selected & is_in_mode.to_numpy(zero_copy_only=False)
    rows = np.flatnonzero(is_selected)
    return _sort_by_onset(events, rows) if rule == "auto" else rows


def _sort_by_onset(events: pa.Table, rows: IntArray) -> IntArray:
    """Sort `rows`, which are in order of work, part and onset, by work and onset."""
    work_ids = events["work_id"].to_numpy()[rows]
    onsets = events["onset"].fill_null(0).to_numpy()[rows]
    if not np.any((onsets[1:] < onsets[:-1]) & (work_ids[1:] == work_ids[:-1])):
        return rows
    starts = find_run_starts(work_ids)
    return rows[np.lexsort((onsets, starts.repeat(np.diff(starts, append=len(rows)))))]


def _get_tonic_pitch_class(name: str) -> int:
    return pitch.get_pitch_class(parse_tonic(name))


def _replace_column(table: pa.Table, name: str, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, values)
