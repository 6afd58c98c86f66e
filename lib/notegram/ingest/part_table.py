"""Converting parsed pieces to rows of the parts table."""

from collections.abc import Sequence

import pyarrow as pa

from notegram.ingest.tabulation import normalize_name
from notegram.music.parts import count_part_notes
from notegram.music.score import Piece, Score


def tabulate_parts(pieces: Sequence[Piece], work_ids: Sequence[int], events: pa.Table) -> pa.Table:
    """Return one row of `schemas.PARTS` for each part that has notes.

    Args:
        pieces: The argument of `tabulate_pieces`.
        work_ids: The `work_id` of each piece.
        events: The events that `tabulate_pieces` returned for them.
    """
    counts = count_part_notes(events)
    scores = {
        work_id: piece
        for work_id, piece in zip(work_ids, pieces, strict=True)
        if isinstance(piece, Score)
        and (piece.part_names or piece.part_programs or piece.lyric_counts)
    }
    names: list[bytes | None] = [None] * len(counts)
    programs: list[int | None] = [None] * len(counts)
    lyric_counts = [0] * len(counts)
    if scores:
        keys = zip(counts["work_id"].to_pylist(), counts["part"].to_pylist(), strict=True)
        for row, (work_id, part) in enumerate(keys):
            if score := scores.get(work_id):
                names[row] = normalize_name(score.part_names.get(part))
                programs[row] = score.part_programs.get(part)
                lyric_counts[row] = score.lyric_counts.get(part, 0)
    return pa.table(
        {
            "work_id": counts["work_id"],
            "part": counts["part"],
            "name": pa.array(names, pa.string()),
            "program": pa.array(programs, pa.int16()),
            "note_count": counts["note_count"],
            "lyric_count": pa.array(lyric_counts, pa.int64()),
            "melody_note_count": counts["melody_note_count"],
        }
    )
