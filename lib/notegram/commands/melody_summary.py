"""The data of the report's melody section: note counts by part, and excerpts of a few works."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from notegram.commands.results import ResultWriter
from notegram.corpus.selection import Selection
from notegram.music import melody_selection
from notegram.music.encoding import Encoding
from notegram.music.runs import find_run_starts
from notegram.report.melody import get_excerpts_path
from notegram.storage import parquet

# The summary is computed on the driver, so a large corpus is sampled.
_MAX_CHUNK_COUNT = 8
_MAX_EVENT_COUNT = 2_000_000
_MAX_PART_NAME_COUNT = 12
_EXCERPT_COUNT = 3
_EXCERPT_MELODY_NOTE_COUNT = 64
_MAX_EXCERPT_NOTE_COUNT = 3000


def summarize_melodies(
    results: ResultWriter, analysis_name: str, selection: Selection, encoding: Encoding
) -> dict[str, Any]:
    """Store excerpts of the used works that are not single lines, and count their melody notes.

    Args:
        results: Receives the file `get_excerpts_path(analysis_name)`.
        analysis_name: The name of the analysis.
        selection: The works.
        encoding: Selects their melodies.

    Returns:
        The `melody_parts` entry of `run.json`, or nothing if every work is a single line.
    """
    if encoding.kind != "score":
        return {}
    all_chunks = selection.chunk_indices
    chunk_indices = all_chunks[:: -(-len(all_chunks) // _MAX_CHUNK_COUNT)]
    is_sample = len(chunk_indices) < len(all_chunks)
    note_counts, work_counts, excerpts = Counter[str](), Counter[str](), list[pa.Table]()
    work_count, remaining_event_count = 0, _MAX_EVENT_COUNT
    for chunk_index in chunk_indices:
        parts = selection.corpus.read_table("parts", chunk_index)
        works = _read_polyphonic_works(selection, chunk_index, parts)
        if not len(works):
            continue
        if remaining_event_count <= 0:
            is_sample = True
            break
        work_count += len(works)
        columns = [*melody_selection.get_required_columns(encoding.melody), "onset", "midi"]
        events = selection.corpus.read_events(chunk_index, [*columns, "sounding_duration"], works)
        remaining_event_count -= len(events)
        events = melody_selection.apply_keys(works, events)
        rows = melody_selection.select_melody_rows(works, events, encoding.melody, encoding.mode)
        names = _get_part_names(parts)
        counts = events.take(rows).group_by(["work_id", "part"]).aggregate([([], "count_all")])
        counted_works = set[tuple[int, str]]()
        for row in counts.to_pylist():
            name = names[row["work_id"], row["part"]]
            note_counts[name] += row["count_all"]
            counted_works.add((row["work_id"], name))
        work_counts.update(name for _, name in counted_works)
        for work in works.to_pylist()[:: -(-len(works) // _EXCERPT_COUNT)]:
            excerpts.append(_extract_excerpt(work, events, rows, names))
    if not work_count:
        return {}
    excerpts = excerpts[:: -(-len(excerpts) // _EXCERPT_COUNT)]
    uri = results.add_file(get_excerpts_path(analysis_name))
    parquet.write_table(uri, pa.concat_tables(excerpts, promote_options="default"))
    ranked_names = sorted(note_counts, key=lambda name: (-note_counts[name], name))
    summary = {"works": work_count, "notes": note_counts.total(), "is_sample": is_sample}
    largest_parts = [
        {"name": name, "notes": note_counts[name], "works": work_counts[name]}
        for name in ranked_names[:_MAX_PART_NAME_COUNT]
    ]
    return {"melody_parts": summary | {"parts": largest_parts}}


def _read_polyphonic_works(selection: Selection, chunk_index: int, parts: pa.Table) -> pa.Table:
    """Return a chunk's used works that have several parts, or many notes outside the melody."""
    work_ids = parts["work_id"].to_numpy()
    is_polyphonic = 4 * parts["melody_note_count"].to_numpy() <= 3 * parts["note_count"].to_numpy()
    is_polyphonic |= ~np.isin(np.arange(len(parts)), find_run_starts(work_ids))
    works = parquet.read_table(f"{selection.directory}/{parquet.format_part_name(chunk_index)}")
    is_listed = pc.is_in(works["work_id"], parts["work_id"].filter(is_polyphonic))
    return works.filter(pc.and_(is_listed, works["left_out"].is_null()))


def _get_part_names(parts: pa.Table) -> dict[tuple[int, int], str]:
    columns = (parts[column].to_pylist() for column in ("work_id", "part", "name"))
    return {
        (work_id, part): name or f"Part {part}"
        for work_id, part, name in zip(*columns, strict=True)
    }


def _extract_excerpt(
    work: dict[str, Any],
    events: pa.Table,
    melody_rows: np.ndarray,
    names: dict[tuple[int, int], str],
) -> pa.Table:
    """Return the notes around the start of a work's melody; `melody_part` is null outside it."""
    rows = np.flatnonzero(events["work_id"].to_numpy() == work["work_id"])
    notes = events.slice(rows[0], len(rows))
    is_melody = np.isin(rows, melody_rows)
    onset = notes["onset"].to_numpy() / work["divisions"]
    duration = notes["sounding_duration"].fill_null(0).to_numpy() / work["divisions"]
    melody_onsets = np.unique(onset[is_melody])[:_EXCERPT_MELODY_NOTE_COUNT]
    start, end = melody_onsets[0] - (melody_onsets[-1] - melody_onsets[0]) / 2, melody_onsets[-1]
    shown = np.flatnonzero((duration > 0) & (onset >= start) & (onset <= end))
    shown = shown[np.lexsort((onset[shown], ~is_melody[shown]))][:_MAX_EXCERPT_NOTE_COUNT]
    part_names = [
        names[work["work_id"], part] if is_selected else None
        for part, is_selected in zip(notes["part"].to_numpy()[shown], is_melody[shown], strict=True)
    ]
    work_columns = ("work_id", "source", "work", "title", "composer")
    return pa.table(
        {name: pa.repeat(work[name], len(shown)) for name in work_columns}
        | {"onset": onset[shown], "duration": duration[shown], "midi": notes["midi"].take(shown)}
        | {"melody_part": pa.array(part_names, pa.string())}
    )
