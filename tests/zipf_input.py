"""Builds the input of `measure_batch` from files, without a corpus."""

import pyarrow as pa

from notegram.ingest.tabulation import tabulate_pieces
from notegram.music.units import get_note_columns
from notegram.readers import formats
from notegram.stages.selection import nest_events

EVENT_COLUMNS = [*dict.fromkeys(get_note_columns(True) + get_note_columns(False)), "word"]


def read_works(*paths):
    """Return one row per work, with list columns for both the written and the sounding notes."""
    pieces = [
        piece
        for path in paths
        for piece in formats.parse_file(path.read_bytes(), formats.get_format(path.name))
        if piece.error is None
    ]
    works, events = tabulate_pieces(pieces, range(len(pieces)))
    return pa.concat_batches(nest_events(works, events, EVENT_COLUMNS).to_batches())
