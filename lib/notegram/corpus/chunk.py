"""The manifest record of one chunk of a corpus."""

from dataclasses import dataclass, field
from typing import Any, Self

_CHUNK_KEYS = {
    "id": "id",
    "file_counts": "files",
    "work_count": "works",
    "note_count": "notes",
    "word_count": "words",
    "token_count": "tokens",
    "event_count": "events",
    "content_hash": "content",
    "retry_above_timeout": "retry_above",
    "metadata_digest": "metadata",
    "table_sizes": "table_bytes",
}
"""The manifest key of each field of `Chunk`."""


@dataclass(frozen=True)
class Chunk:
    """The rows from consecutive input files, stored as one Parquet file per table."""

    id: str
    """A hash of the names and versions of the input files, and of how they were parsed."""
    file_counts: dict[str, int]
    """The number of input files, by status."""
    work_count: int
    note_count: int
    word_count: int
    event_count: int
    content_hash: int
    """The sum of a hash of the name and content of each input file that has works."""
    retry_above_timeout: float | None = None
    """An ingest with a longer timeout reads the chunk again; None if a retry cannot help."""
    metadata_digest: str = ""
    """Identifies the metadata that is joined to the works; empty if there is none."""
    table_sizes: dict[str, int] = field(default_factory=dict)
    """The size in bytes of each table's file. Format 1 does not record it."""
    token_count: int = 0
    """The length of its token sequences, which format 1 cannot have."""

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        return cls(**{name: record[key] for name, key in _CHUNK_KEYS.items() if key in record})

    def to_json(self) -> dict[str, Any]:
        return {key: getattr(self, name) for name, key in _CHUNK_KEYS.items()}

    def get_table_path(self, table_name: str) -> str:
        """Return the path of this chunk's file of `table_name`, relative to the corpus."""
        suffix = self.metadata_digest if table_name == "works" else ""
        return f"{table_name}/{self.id}{suffix and '-'}{suffix}.parquet"
