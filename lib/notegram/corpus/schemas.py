"""The schemas of the corpus tables. docs/corpus.md describes each column."""

from collections.abc import Iterable

import pyarrow as pa

FORMAT_VERSION = 2

# A low-cardinality string: dictionary-encoded in memory, and a plain string in Parquet.
LABEL = pa.dictionary(pa.int16(), pa.string())

SOURCES = pa.schema(
    {
        "source": pa.string(),
        "path": pa.string(),
        "format": pa.string(),
        "bytes": pa.int64(),
        "digest": pa.string(),
        "status": pa.string(),
        "message": pa.string(),
        "works": pa.int32(),
        "encoding": pa.string(),
    }
)

WORKS = pa.schema(
    {
        "work_id": pa.int64(),
        "source": pa.string(),
        "path": pa.string(),
        "folder": pa.string(),
        "work": pa.int32(),
        "format": pa.string(),
        "kind": pa.string(),  # score, degrees, text or tokens
        "title": pa.string(),
        "composer": pa.string(),
        "year": pa.int32(),
        "variant": pa.string(),
        "tonic": pa.string(),
        "mode": pa.string(),
        "key_source": pa.string(),
        "parts": pa.int32(),
        "notes": pa.int64(),  # sounding notes, steps or words
        "written_notes": pa.int64(),  # the work's row count in `events`
        "divisions": pa.int64(),  # ticks per quarter note
        "fingerprint": pa.int64(),  # of the sounding notes alone
        "status": pa.string(),  # ok or warning
    }
)

# The rows of a work are contiguous, in the order of `works`, and sorted by part, onset and pitch.
EVENTS = pa.schema(
    {
        "work_id": pa.int64(),
        "note": pa.int32(),  # from 1 within the work
        "part": pa.int16(),
        "voice": pa.int16(),
        "bar": pa.int32(),
        "onset": pa.int64(),
        "bar_position": pa.int64(),  # ticks since the downbeat
        "duration": pa.int64(),  # of the notehead
        "sounding_duration": pa.int64(),  # of the whole tied note; null where a tie continues
        "written_pitch": LABEL,
        "pitch": LABEL,
        "midi": pa.int16(),
        "tie": LABEL,  # start, continue, stop or null
        "grace": pa.bool_(),
        "top_line": pa.bool_(),  # in the top line of its part
        "melody": pa.bool_(),  # in the melody that --melody auto selects
        "lead": pa.bool_(),  # in the top line of the leading part
        "segment": pa.int16(),  # from 0, incremented at each notated key change
        "tonic": pa.int8(),  # pitch class of the key in force
        "causal_tonic": pa.int8(),  # the same, estimated from the preceding notes only
        "mode": LABEL,
        "step": pa.int16(),  # Hymn Tune Index only
        "word": pa.string(),  # texts and token sequences only
    }
)

# One row per part that has notes, in the order of `works`.
PARTS = pa.schema(
    {
        "work_id": pa.int64(),
        "part": pa.int16(),
        "name": pa.string(),
        "program": pa.int16(),  # General MIDI, 0 to 127
        "note_count": pa.int64(),
        "lyric_count": pa.int64(),
        "melody_note_count": pa.int64(),
    }
)

# One row per work, with all that grouping duplicates needs.
SIGNATURES = pa.schema(
    {
        "work_id": pa.int64(),
        "notes": pa.int64(),
        "fingerprint": pa.int64(),
        "top_line_minhash": pa.binary(256),  # 128 values of 16 bits; null for a very short work
        "lead_minhash": pa.binary(256),
    }
)

TABLE_SCHEMAS = {
    "sources": SOURCES,
    "works": WORKS,
    "events": EVENTS,
    "parts": PARTS,
    "signatures": SIGNATURES,
}
"""The tables that have one file per chunk."""

# One row per work that has a near-duplicate, in one file for the whole corpus.
DUPLICATES = pa.schema(
    {
        "chunk": pa.int32(),
        "work_id": pa.int64(),
        "duplicate_group": pa.int64(),  # from 1
        "duplicate_key": pa.int64(),  # the fingerprint of the group's representative
        "similarity": pa.float64(),  # to the representative
    }
)


def avoid_collision(name: str, existing_names: Iterable[str]) -> str:
    """Prefix `user_` to the column `name` until it is unique. Spark ignores the case of names.

    >>> avoid_collision("Notes", ["notes", "user_notes"])
    'user_user_Notes'
    """
    lower_case_names = set(map(str.lower, existing_names))
    while name.lower() in lower_case_names:
        name = f"user_{name}"
    return name
