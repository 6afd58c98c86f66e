"""Note counts per part, from stored events."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from notegram import arrow_arrays
from notegram.music.runs import find_run_starts


def count_part_notes(events: pa.Table) -> pa.Table:
    """Return `work_id`, `part`, `note_count` and `melody_note_count` for each part of `events`.

    Args:
        events: Events in stored order, with `work_id`, `part`, `duration`, `sounding_duration`
            and `melody`. Tied noteheads count once; a step, word or token counts as a note.
    """
    work_ids, parts = events["work_id"].to_numpy(), events["part"].to_numpy()
    starts = np.union1d(find_run_starts(work_ids), find_run_starts(parts))
    is_note = pc.or_(events["sounding_duration"].is_valid(), events["duration"].is_null())
    columns = {
        "work_id": work_ids[starts],
        "part": parts[starts],
        "note_count": np.add.reduceat(is_note.to_numpy(), starts, dtype=np.int64),
        "melody_note_count": np.add.reduceat(events["melody"].to_numpy(), starts, dtype=np.int64),
    }
    return pa.table({name: arrow_arrays.wrap_numbers(values) for name, values in columns.items()})
