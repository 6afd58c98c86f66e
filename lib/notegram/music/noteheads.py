"""The noteheads of a batch of scores as flat arrays, so that each rule is vectorised."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from notegram import limits
from notegram.array_types import IntArray
from notegram.music import pitch
from notegram.music.runs import find_run_starts, get_run_maxima, get_run_offsets
from notegram.music.score import Score, get_note_fields

SORT_KEYS_PER_TICK = 512
"""The range of `Noteheads.sort_key` within one tick: 256 pitches, each as grace note or not."""


@dataclass(slots=True)
class Noteheads:
    """Arrays of shape `(notehead_count,)`, sorted by work, part, onset and pitch."""

    scores: Sequence[Score]
    counts: IntArray
    """The number of noteheads of each score; shape `(score_count,)`."""
    spans: IntArray
    """The end of each score's last note plus one tick; shape `(score_count,)`."""
    work: IntArray
    """An index into `scores`."""
    part: IntArray
    voice: IntArray
    onset: IntArray
    duration: IntArray
    written: IntArray
    sounding: IntArray
    flags: IntArray
    midi: IntArray
    time: IntArray
    """The onset on a time axis that concatenates all parts of all works."""
    sort_key: IntArray
    """Ascending: combines `time`, then `midi`, then 0 for a grace note or else 1."""

    def __len__(self) -> int:
        return len(self.work)

    def broadcast_score_values(self, values: Sequence[int] | IntArray) -> IntArray:
        """Repeat each of `values`, shape `(score_count,)`, for every notehead of its score."""
        return np.asarray(values).repeat(self.counts)

    def find_part_starts(self, rows: IntArray | slice = slice(None)) -> IntArray:
        """Return the indices into the ascending `rows` at which a new part or work starts."""
        return find_run_starts(self.time[rows] - self.onset[rows])

    def find_intervals(self, boundaries: IntArray, counts: IntArray) -> IntArray:
        """Return each notehead's index of the last boundary of its score at or before its onset.

        Args:
            boundaries: The concatenated boundaries of all scores, in ticks. The first of each
                score is 0.
            counts: The number of boundaries of each score.
        """
        if len(counts) == 1:
            return np.maximum.accumulate(boundaries[1:]).searchsorted(self.onset, "right")
        origins = get_run_offsets(self.spans)
        shifted = origins.repeat(counts) + boundaries.clip(0, self.spans.repeat(counts))
        return np.maximum.accumulate(shifted[1:]).searchsorted(
            self.broadcast_score_values(origins) + self.onset, "right"
        )


def collect_noteheads(scores: Sequence[Score]) -> Iterator[Noteheads]:
    """Yield the noteheads of `scores` in one batch, or in several if `sort_key` would overflow.

    Args:
        scores: At least one validated score. The batches preserve their order.
    """
    fields_by_score = [get_note_fields(score) for score in scores]
    counts = np.array([fields.shape[1] for fields in fields_by_score])
    fields = np.ascontiguousarray(np.concatenate(fields_by_score, axis=1))
    part, _, onset, duration, _, sounding, _ = fields
    spans = get_run_maxima(onset + duration, counts) + 1
    tick_counts = (get_run_maxima(part, counts) + 1) * spans
    if len(scores) > 1 and sum(tick_counts.tolist()) > limits.MAX_TICKS:
        yield from collect_noteheads(scores[: len(scores) // 2])
        yield from collect_noteheads(scores[len(scores) // 2 :])
        return
    work = np.arange(len(scores)).repeat(counts)
    time = get_run_offsets(tick_counts).repeat(counts) + part * spans.repeat(counts) + onset
    midi = pitch.get_midi_number(sounding)
    sort_key = time * SORT_KEYS_PER_TICK + 2 * (midi + 64) + (duration > 0)
    order = sort_key.argsort(kind="stable")
    part, voice, onset, duration, written, sounding, flags = fields.take(order, axis=1)
    yield Noteheads(
        *(scores, counts, spans, work, part, voice, onset, duration, written, sounding, flags),
        *(midi[order], time[order], sort_key[order]),
    )
