"""Recognising one piece that is saved in two formats under the same stem."""

from functools import cached_property

import pyarrow.compute as pc

from notegram.ingest.entries import Entry
from notegram.ingest.tabulation import tabulate_pieces
from notegram.music.score import Score
from notegram.readers import formats

_NGRAM_LENGTH = 4
_MIN_SHARED_FRACTION = 0.5


class ScoreFile:
    """A file that contains exactly one score."""

    def __init__(self, entry: Entry, score: Score) -> None:
        self.entry, self._score = entry, score

    def is_alternate_format_of(self, other: ScoreFile) -> bool:
        """Return whether `other` has a different file format and largely the same notes."""
        if _get_file_format(self.entry) == _get_file_format(other.entry):
            return False
        max_ngram_count = max(len(self._ngrams), len(other._ngrams))
        return len(self._ngrams & other._ngrams) >= _MIN_SHARED_FRACTION * max_ngram_count

    @cached_property
    def _ngrams(self) -> set[tuple[int, ...]]:
        """The distinct n-grams of the pitch class of the highest note at each onset.

        An export may unfold repeats, merge parts and shift octaves without changing them.
        """
        events = tabulate_pieces([self._score], [0])[1]
        sounding = events.filter(pc.field("sounding_duration") > 0)
        highest = sounding.group_by("onset", use_threads=False).aggregate([("midi", "max")])
        pitch_classes = [midi % 12 for midi in highest.sort_by("onset")["midi_max"].to_pylist()]
        starts = range(max(len(pitch_classes) - _NGRAM_LENGTH, 0) + 1)
        return {tuple(pitch_classes[start : start + _NGRAM_LENGTH]) for start in starts}


def _get_file_format(entry: Entry) -> str | None:
    """`.mxl` and `.xml` are two file formats, but `.1` and `.2` under `--format` are one."""
    return entry.suffix if formats.get_format(entry.source) == entry.format else entry.format
