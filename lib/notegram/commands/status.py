"""`notegram status`: counts of a corpus's files and works, without Spark."""

import re
from collections import Counter
from dataclasses import dataclass, field

import pyarrow.compute as pc

from notegram.corpus.manifest import Corpus

BREAKDOWN_COLUMNS = ("format", "mode", "key_source")
_MAX_CAUSE_COUNT = 1000
_MESSAGE_COLUMNS = ["source", "status", "message"]
# Messages with the same cause differ in their positions, numbers and quoted values.
_POSITION_PATTERN = re.compile(r"^(?:(?:work|line|bar|part|track) \S+?[:,] )+")
_VALUE_PATTERN = re.compile(r"(?<=another format: ).*|(?<!\w)'[^']*'|\"[^\"]*\"|\d[\d,.]*(?<![,.])")


@dataclass
class CorpusStatus:
    causes: Counter[tuple[str, str]] = field(default_factory=Counter)
    """File counts by status and cause. A file with several causes counts under each."""
    examples: dict[tuple[str, str], str] = field(default_factory=dict)
    """The `source` of the first file with each status and cause."""
    works: dict[str, Counter[str | None]] = field(default_factory=dict)
    """Work counts by value, for each of `BREAKDOWN_COLUMNS`."""


def get_corpus_status(corpus: Corpus) -> CorpusStatus:
    """Count the files of `corpus` by status and cause, and its works by format and key."""
    status = CorpusStatus(works={name: Counter() for name in BREAKDOWN_COLUMNS})
    for chunk_index in range(len(corpus.chunks)):
        sources = corpus.read_table("sources", chunk_index, _MESSAGE_COLUMNS)
        for row in sources.filter(pc.field("message").is_valid()).to_pylist():
            for cause in dict.fromkeys(map(_extract_cause, row["message"].splitlines())):
                key = row["status"], cause
                if key not in status.causes and len(status.causes) >= _MAX_CAUSE_COUNT:
                    key = row["status"], "other causes"
                status.causes[key] += 1
                status.examples.setdefault(key, row["source"])
        works = corpus.read_table("works", chunk_index, list(BREAKDOWN_COLUMNS))
        for name in BREAKDOWN_COLUMNS:
            value_counts = works[name].value_counts().to_pylist()
            status.works[name].update({row["values"]: row["counts"] for row in value_counts})
    return status


def list_failures(corpus: Corpus, max_count: int) -> list[tuple[str, str]]:
    """Return the `source` and `message` of the first `max_count` failed files of `corpus`."""
    failures: list[tuple[str, str]] = []
    for chunk_index, chunk in enumerate(corpus.chunks):
        if chunk.file_counts.get("failed") and len(failures) < max_count:
            sources = corpus.read_table("sources", chunk_index, _MESSAGE_COLUMNS)
            rows = sources.filter(pc.field("status") == "failed").to_pylist()
            failures += [(row["source"], row["message"]) for row in rows]
    return failures[:max_count]


def _extract_cause(message: str) -> str:
    """Remove the position and the values from one line of a message.

    >>> _extract_cause("work 12: line 3: unknown key 'H#'")
    'unknown key …'
    """
    return _VALUE_PATTERN.sub("…", _POSITION_PATTERN.sub("", message))
