"""The format-independent processing of scores: ties, bars, lines, keys and spelling."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from notegram.array_types import BoolArray, IntArray
from notegram.music import causal_keys, keys, melody, pitch, skyline
from notegram.music.bars import assign_bars
from notegram.music.key_finding import SegmentNotes
from notegram.music.noteheads import Noteheads, collect_noteheads
from notegram.music.score import Score
from notegram.music.ties import merge_ties


class ScoreBatch:
    """The properties of a batch's noteheads. The costly ones are computed on first use."""

    def __init__(self, noteheads: Noteheads) -> None:
        self.noteheads = noteheads
        self.scores = noteheads.scores
        self.ties = merge_ties(noteheads)
        self.bars = assign_bars(noteheads)

    @cached_property
    def is_top_line(self) -> BoolArray:
        return skyline.mark_top_lines(self.noteheads, self.ties)

    @cached_property
    def is_lead(self) -> BoolArray:
        return skyline.mark_lead_lines(self.noteheads, self.is_top_line)

    @cached_property
    def sounding_duration(self) -> IntArray:
        """The duration of each tied note; 0 for grace notes and tie continuations."""
        return self.ties.duration * self.ties.is_attack

    @cached_property
    def notes(self) -> melody.BatchNotes:
        """The input of melody selection."""
        noteheads = self.noteheads
        return melody.BatchNotes(
            *(noteheads.work, noteheads.part, noteheads.onset, self.sounding_duration),
            *(noteheads.midi, self.is_top_line, self.is_lead),
        )

    @cached_property
    def is_melody(self) -> BoolArray:
        return melody.mark_melodies(self.notes, self.scores)

    @cached_property
    def stated_keys(self) -> keys.KeySegments:
        """The keys as the files state them."""
        return keys.find_stated_keys(self.noteheads, self.ties)

    @cached_property
    def segment_notes(self) -> SegmentNotes:
        """The input of key finding."""
        noteheads = self.noteheads
        notes = SegmentNotes(
            segment_count=len(self.stated_keys.tonic),
            segment=self.stated_keys.notehead_segment,
            onset=noteheads.onset,
            duration=self.ties.duration,
            midi=noteheads.midi,
            bar=self.bars.batch_index,
            is_downbeat=self.bars.position == 0,
            is_melody=self.is_lead,
        )
        return notes.take_rows(self.sounding_duration.nonzero()[0])

    @cached_property
    def resolved_keys(self) -> keys.KeySegments:
        """The keys after checking default ones and estimating missing ones."""
        if not np.count_nonzero(self.stated_keys.source != keys.DECLARED):
            return self.stated_keys
        return keys.resolve_keys(self.stated_keys, self.segment_notes, self.noteheads)

    @cached_property
    def causal_tonics(self) -> IntArray:
        """Each notehead's tonic pitch class, as stated or as estimated from earlier notes."""
        stated, segment = self.stated_keys, self.stated_keys.notehead_segment
        source = stated.source[segment]
        is_spelled = [score.spelled for score in self.scores]
        if not all(is_spelled):
            # The MIDI reader drops a C major signature if any notes, later ones too, contradict it.
            is_default = (source == keys.SIGNATURE) & (stated.tonic[segment] == 0)
            source[is_default & ~self.noteheads.broadcast_score_values(is_spelled)] = keys.INFERRED
        return causal_keys.estimate_causal_tonics(
            *(segment, self.noteheads.onset, self.noteheads.midi, self.sounding_duration > 0),
            *(pitch.get_pitch_class(stated.tonic)[segment], source),
        )

    def get_pitches(self, written: bool = False) -> IntArray:
        """Return each notehead's pitch code, spelled in its key if the format has no spelling.

        Args:
            written: Return written instead of concert pitches.
        """
        codes = self.noteheads.written if written else self.noteheads.sounding
        is_spelled = [score.spelled for score in self.scores]
        if all(is_spelled):
            return codes
        respelled = keys.spell_in_keys(self.noteheads.midi, self.resolved_keys)
        return np.where(self.noteheads.broadcast_score_values(is_spelled), codes, respelled)


def batch_scores(scores: Sequence[Score]) -> Iterator[ScoreBatch]:
    """Yield the validated `scores` in order, in as few batches as their lengths allow."""
    return map(ScoreBatch, collect_noteheads(scores))
