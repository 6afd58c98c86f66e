"""The features of the melody model, computed for one note at a time from their definitions."""

from math import log2
from statistics import mean, median_high
from types import SimpleNamespace

from notegram.music.instruments import FAMILIES


def clip_value(value, limit):
    return max(-limit, min(value, limit))


class ReferencePassage:
    """Takes `WorkNotes`. Each of `notes` has their fields, and its `row`."""

    def __init__(self, columns):
        rows = zip(*(column.tolist() for column in columns), strict=True)
        self.notes = [
            SimpleNamespace(row=row, **dict(zip(columns._fields, values, strict=True)))
            for row, values in enumerate(rows)
        ]
        self.onsets = sorted({note.onset for note in self.notes})
        gaps = [b - a for a, b in zip(self.onsets, self.onsets[1:], strict=False)]
        self.unit = median_high(gaps) if gaps else self.notes[0].duration
        for note in self.notes:
            note.chord = self.select_notes(part=note.part, onset=note.onset)
            note.depth = sum(other.row > note.row for other in note.chord)
            note.stream = min(note.depth, 2)
            note.start = self.onsets.index(note.onset)
            end = note.onset + note.duration - note.duration // 8
            note.stop = sum(onset < end for onset in self.onsets)
            note.log_duration = log2(min(max(note.duration / self.unit, 1 / 8), 64))
        self.highest_sounding = [
            max(note.midi for note in self.notes if note.start <= index < note.stop)
            for index in range(len(self.onsets))
        ]

    def select_notes(self, **fields):
        return [note for note in self.notes if fields.items() <= vars(note).items()]

    def get_stream_neighbor(self, note, distance):
        stream = self.select_notes(part=note.part, stream=note.stream)
        index = [other.row for other in stream].index(note.row) + distance
        return stream[index] if 0 <= index < len(stream) else note

    def compute_features(self, note):
        """Return all features but the last ten, which describe the nearest keys' intervals."""
        before, after = (self.get_stream_neighbor(note, distance) for distance in (-1, 1))
        gap_before, gap_after = note.onset - before.onset, after.onset - note.onset
        attack = self.select_notes(onset=note.onset)
        doubling = [other for other in attack if (other.midi - note.midi) % 12 == 0]
        lower_pitches = [other.midi for other in note.chord if other.row < note.row]
        return [
            note.log_duration / 2,
            *(log2(min(1 + gap / self.unit, 64)) / 2 for gap in (gap_before, gap_after)),
            *(log2(count) / 2 for count in (note.stop - note.start, len(attack), len(doubling))),
            *self.compute_height_features(note, [other.midi for other in attack]),
            min(note.depth, 3),
            min(len(note.chord) - 1, 4) / 2,
            min(note.chord[-1].midi - note.midi, 24) / 8,
            min(note.midi - max(lower_pitches, default=note.midi), 24) / 8,
            self.get_stream_neighbor(before, -1).midi == note.midi,
            note.is_top_line,
            *(clip_value(note.log_duration - other.log_duration, 3) for other in (before, after)),
            gap_before == gap_after,
            gap_before > before.duration,
            gap_after > note.duration,
            gap_after < note.duration,
            len(doubling) / len(attack),
            any(other.midi != note.midi for other in doubling),
            note.log_duration - mean(other.log_duration for other in attack),
            *self.compute_part_features(note),
            *describe_interval(note.midi - before.midi),
            *describe_interval(after.midi - note.midi),
        ]

    def compute_height_features(self, note, attack_pitches):
        below_highest, above_lowest = (
            max(attack_pitches) - note.midi,
            note.midi - min(attack_pitches),
        )
        held = [other.midi for other in self.notes if other.start < note.start < other.stop]
        windows = [
            self.highest_sounding[max(note.start - radius, 0) : note.start + radius + 1]
            for radius in (4, 32, 256)
        ]
        return [
            (note.midi - 66) / 12,
            min(below_highest, 36) / 12,
            below_highest == 0,
            below_highest % 12 == 0,
            min(above_lowest, 36) / 12,
            above_lowest % 12 == 0,
            clip_value(max(held) - note.midi if held else -12, 12) / 8,
            *(clip_value(note.midi - mean(window), 24) / 8 for window in windows),
        ]

    def compute_part_features(self, note):
        parts = {part: self.select_notes(part=part) for part in {n.part for n in self.notes}}
        pitches = {part: mean(n.midi for n in notes) for part, notes in parts.items()}
        family_pitches = [
            pitches[p] for p, notes in parts.items() if notes[0].family == note.family
        ]
        part_notes, pitch = parts[note.part], pitches[note.part]
        return [
            (note.midi - pitch) / 8,
            (pitch - max(pitches.values())) / 12,
            pitch == max(family_pitches),
            clip_value(log2(len(part_notes) / mean(map(len, parts.values()))), 4) / 2,
            sum(n.is_top_line for n in part_notes) / len(part_notes),
            min(log2(len(parts)), 5) / 2,
            len(parts) == 1,
            1,
            *(note.family == family for family in range(len(FAMILIES))),
        ]


def describe_interval(semitones):
    size = abs(semitones)
    return [
        clip_value(semitones, 12) / 6,
        min(size, 25) / 8,
        size == 0,
        size in (1, 2),
        size in (3, 4),
    ]
