"""Deriving the melody and key columns of corpus format 2 from the events of format 1."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from notegram import arrow_arrays
from notegram.array_types import IntArray
from notegram.music import causal_keys, keys, melody
from notegram.music.runs import find_run_starts
from notegram.music.score import Score


def upgrade_events(works: pa.Table, events: pa.Table) -> pa.Table:
    """Return format-1 events with a new `melody`, and with `lead` and `causal_tonic` appended.

    Args:
        works: The works of one chunk, with `kind`, `written_notes`, `divisions` and `key_source`.
        events: All their events. The stored `melody` becomes `lead`, and the keys are unchanged.
    """
    work = np.arange(len(works)).repeat(works["written_notes"].to_numpy())
    rows = np.flatnonzero(pc.equal(works["kind"], "score").to_numpy()[work])

    def get_column(name: str) -> IntArray:
        return events[name].fill_null(0).to_numpy()[rows].astype(np.int64)

    is_melody = events["melody"].to_numpy().copy()
    notes = melody.BatchNotes(
        work=work[rows],
        part=get_column("part"),
        onset=get_column("onset"),
        duration=get_column("sounding_duration"),
        midi=get_column("midi"),
        is_top_line=events["top_line"].to_numpy()[rows],
        is_lead=is_melody[rows],
    )
    is_melody[rows] = melody.mark_melodies(notes, _reconstruct_scores(works, notes))

    is_minor = pc.equal(events["mode"].cast(pa.string()), "minor").fill_null(False).to_numpy()[rows]
    segment = notes.work << 16 | get_column("segment")
    source_indices = pc.index_in(works["key_source"], arrow_arrays.wrap_strings(keys.SOURCES))
    source = source_indices.fill_null(keys.DECLARED).to_numpy()[notes.work]
    # Format 1 has only the opening segment's source. A later one has at least a signature.
    source[(source == keys.INFERRED) & (get_column("segment") > 0)] = keys.SIGNATURE
    # It corrected a single line to the parallel minor, and other textures to the relative minor.
    _, segment = np.unique(segment, return_inverse=True)
    lead_counts, note_counts = (
        np.bincount(segment, x) for x in (notes.is_lead, notes.duration > 0)
    )
    is_relative = (source == keys.CORRECTED) & (4 * lead_counts <= 3 * note_counts)[segment]
    is_relative |= source == keys.SIGNATURE
    stated_tonic = (get_column("tonic") + 3 * (is_minor & is_relative)) % 12
    tonics = np.zeros(len(events), np.int8)
    tonics[rows] = causal_keys.estimate_causal_tonics(
        segment, notes.onset, notes.midi, notes.duration > 0, stated_tonic, source
    )
    causal_tonic = arrow_arrays.wrap_numbers(tonics, events["tonic"].is_valid().to_numpy())

    events = events.append_column("lead", events["melody"])
    events = events.append_column("causal_tonic", causal_tonic)
    melody_index = events.column_names.index("melody")
    return events.set_column(melody_index, "melody", arrow_arrays.wrap_booleans(is_melody))


def _reconstruct_scores(works: pa.Table, notes: melody.BatchNotes) -> list[Score]:
    """Return scores without notes. A lead part that is not the first part must have had lyrics."""
    scores = [Score(divisions=divisions or 1) for divisions in works["divisions"].to_pylist()]
    top_rows, lead_rows = np.flatnonzero(notes.is_top_line), np.flatnonzero(notes.is_lead)
    first_rows = top_rows[find_run_starts(notes.work[top_rows])]
    first_lead_rows = lead_rows[find_run_starts(notes.work[lead_rows])]
    lead_counts = np.bincount(notes.work[lead_rows])
    for row in np.setdiff1d(first_lead_rows, first_rows):
        work = notes.work[row]
        scores[work].lyric_counts = {int(notes.part[row]): int(lead_counts[work])}
    return scores
