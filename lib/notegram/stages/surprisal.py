"""The result tables of a surprisal run, chunk by chunk."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from notegram.algorithms.ppm import MEASURES
from notegram.array_types import FloatArray, IntArray
from notegram.errors import NotegramError
from notegram.music.encoding import Encoding, get_labels

EVENT_COLUMNS = ["note", "part", "bar", "onset", "pitch"]
"""The event columns that are copied to the per-note table."""
_NAME_FIELDS = {"source": pa.string(), "work": pa.int32(), "title": pa.string()}
MEANS_SCHEMA = pa.schema(
    _NAME_FIELDS
    | {"tokens": pa.int64()}
    | dict.fromkeys(MEASURES, pa.float64())
    | {"fold": pa.int64()}
)


def order_predictions(tables: Iterable[pa.Table], note_count: int) -> pa.Table:
    """Return the predictions for a chunk's `note_count` notes, in the order of `note_index`."""
    rows = pa.concat_tables(tables)
    if len(rows) != note_count:
        raise NotegramError(f"the tasks predicted {len(rows):,} of a chunk's {note_count:,} notes")
    order = np.empty(note_count, np.int64)
    order[rows["note_index"].to_numpy()] = np.arange(note_count)
    return rows.take(order)


def tabulate_results(
    works: pa.Table, events: pa.Table, encoding: Encoding, folds: IntArray, predictions: pa.Table
) -> tuple[pa.Table, pa.Table]:
    """Return one row per note that has a symbol, and one `MEANS_SCHEMA` row per work.

    Args:
        works: The selected works of one chunk.
        events: Their events, with `encoding.columns` and `EVENT_COLUMNS`.
        encoding: Maps the events to symbols.
        folds: The fold of each work.
        predictions: The output of `order_predictions`.
    """
    encoded = encoding.encode_events(works, events)
    notes = events.select(["work_id", *EVENT_COLUMNS]).take(encoded.event_indices)
    work_indices = encoded.work_indices.repeat(np.diff(encoded.offsets))
    columns = {name: notes[name] for name in notes.column_names}
    divisions = works["divisions"].to_numpy()[work_indices]
    columns["onset"] = _mask_nan(notes["onset"].to_numpy() / divisions)
    columns["symbol"] = encoded.symbols
    if encoding.has_labels:
        columns["symbol"] = get_labels(encoded.build_vocabulary(), encoded.symbols)
    token_counts = np.bincount(work_indices, minlength=len(works))
    means = {name: works[name] for name in _NAME_FIELDS} | {"tokens": token_counts}
    for name in MEASURES:
        bits = predictions[name].to_numpy()
        columns[name] = _mask_nan(bits)
        means[name] = _mask_nan(np.bincount(work_indices, bits, len(works)) / token_counts)
    return pa.table(columns), pa.table(means | {"fold": folds + 1})


def _mask_nan(values: FloatArray) -> pa.Array:
    return pa.array(values, mask=np.isnan(values))


def add_work_names(notes: pa.Table, means: pa.Table) -> pa.Table:
    """Replace the `work_id` of a chunk's `notes` with the names of the works in `means`."""
    work_indices = np.arange(len(means)).repeat(means["tokens"].to_numpy())
    names, notes = means.select(list(_NAME_FIELDS)).take(work_indices), notes.drop("work_id")
    return pa.table([*names.columns, *notes.columns], [*names.column_names, *notes.column_names])


def tabulate_distributions(
    named_notes: pa.Table, distributions: pa.ChunkedArray, alphabet: pa.ChunkedArray
) -> pa.Table:
    """Return the probability of each symbol of `alphabet` at each of `named_notes`."""
    note_indices, symbol_indices = np.divmod(
        np.arange(len(named_notes) * len(alphabet)), len(alphabet)
    )
    rows = named_notes.select(["source", "work", "note"]).take(note_indices)
    rows = rows.append_column("symbol", alphabet.take(symbol_indices))
    return rows.append_column("probability", pc.list_flatten(distributions))


def compute_overall_means(means_by_chunk: Iterable[pa.Table]) -> dict[str, Any]:
    """Return the `tokens` and `means` entries of `run.json`, from `MEANS_SCHEMA` tables."""
    token_count, sums = 0, np.zeros(len(MEASURES))
    for means in means_by_chunk:
        token_counts = means["tokens"].to_numpy()
        token_count += int(token_counts.sum())
        sums += [np.sum(token_counts * means[name].to_numpy()) for name in MEASURES]
    values = [None if math.isnan(mean) else mean for mean in (sums / token_count).tolist()]
    return {"tokens": token_count, "means": dict(zip(MEASURES, values, strict=True))}
