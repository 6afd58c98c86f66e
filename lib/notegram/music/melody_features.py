"""The input of the melody model: features of each note, and its neighbourhoods of other notes.

Nothing depends on the order of the parts, on barlines, on lyrics or on dynamics.
"""

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from notegram.array_types import IntArray
from notegram.music import instruments
from notegram.music import melody_feature_kernels as kernels
from notegram.music.note_graph import (
    PITCH_BITS,
    PITCH_COUNT,
    PITCH_OFFSET,
    Float32Array,
    Neighborhoods,
    WorkNotes,
)
from notegram.music.note_groups import NoteGroups
from notegram.music.runs import find_run_starts

_INITIAL_PITCHES = np.array([[PITCH_COUNT], [-PITCH_COUNT], [-PITCH_COUNT], [0]])
_SECTION_SIZES = (6, 10, 6, 6, 3, 8 + len(instruments.FAMILIES), 5, 5, 5, 5)
"""The number of rows that each kernel of `compute_features` fills."""
_SECTION_OFFSETS = list(accumulate(_SECTION_SIZES, initial=0))


class NoteLinks(NamedTuple):
    """The relations between the notes of a passage."""

    onsets: IntArray
    """The distinct onsets, ascending."""
    attacks: NoteGroups
    """Grouped by onset and sorted by pitch."""
    doublings: NoteGroups
    """Grouped by onset and pitch class, and sorted by pitch."""
    streams: NoteGroups
    """The highest notes of a part's chords, their second notes, or all their others."""
    previous: IntArray
    """The row before each note in its stream, or else its own row."""
    following: IntArray
    chord_bounds: IntArray
    """The start and stop row of the notes with the same part and onset; shape `(2, note_count)`."""
    part_offsets: IntArray
    """The first row of each part, and then `note_count`."""
    end_index: IntArray
    """The first of `onsets` after seven eighths of the duration, at which the note is continued."""
    predecessors: IntArray
    """The `find_nearest` result for the nearest pitch that is continued at the note's onset."""
    successors: IntArray
    """The same for the nearest pitch that starts at `end_index`."""


def link_notes(notes: WorkNotes) -> NoteLinks:
    """Return the relations between at least one note of a work, or of a passage of it."""
    onsets = np.sort(notes.onset)
    onsets = onsets[find_run_starts(onsets)]
    onset_index = onsets.searchsorted(notes.onset)
    end_index = onsets.searchsorted(notes.onset + notes.duration - (notes.duration >> 3))
    pitch = notes.midi + PITCH_OFFSET
    attacks = NoteGroups(onset_index * PITCH_COUNT + pitch, PITCH_BITS)
    releases = NoteGroups(end_index * PITCH_COUNT + pitch, PITCH_BITS)
    chord_bounds = NoteGroups(notes.part * len(onsets) + onset_index).bounds
    depth = chord_bounds[1] - np.arange(1, len(pitch) + 1)
    streams = NoteGroups(notes.part * 3 + np.minimum(depth, 2))
    return NoteLinks(
        onsets=onsets,
        attacks=attacks,
        doublings=NoteGroups((onset_index * 12 + pitch % 12) * PITCH_COUNT + pitch, PITCH_BITS),
        streams=streams,
        previous=streams.get_neighbor(-1),
        following=streams.get_neighbor(1),
        chord_bounds=chord_bounds,
        part_offsets=np.concatenate([find_run_starts(notes.part), [len(pitch)]]),
        end_index=end_index,
        predecessors=releases.find_nearest(attacks),
        successors=attacks.find_nearest(releases),
    )


def find_neighborhoods(notes: WorkNotes, links: NoteLinks) -> list[Neighborhoods]:
    """Return the neighbourhoods that both networks use; `links` is `link_notes(notes)`."""
    attacks, doublings, streams = links.attacks, links.doublings, links.streams
    pitches = NoteGroups(notes.midi + PITCH_OFFSET)
    stream_ranges = [streams.get_note_range(*span) for span in ((-6, 0), (0, 6), (-32, 32))]
    attack_ranges = [attacks.get_group_range(*span) for span in ((-5, 0), (0, 5), (-24, 24))]
    neighbors = [links.previous, links.following, links.predecessors[0], links.successors[0]]
    return [
        Neighborhoods.from_neighbors(neighbors),
        Neighborhoods(streams.order, [*stream_ranges, streams.bounds]),
        Neighborhoods(attacks.order, [*attack_ranges, attacks.bounds]),
        Neighborhoods(doublings.order, [doublings.bounds]),
        Neighborhoods(pitches.order, [pitches.bounds]),
    ]


def compute_features(notes: WorkNotes, links: NoteLinks) -> Float32Array:
    """Return the features that both networks use, shape `(feature_count, note_count)`."""
    midi, attacks, doublings = notes.midi, links.attacks, links.doublings
    previous, following = links.previous, links.following
    features = np.empty((_SECTION_OFFSETS[-1], len(midi)), np.float32)
    logarithms, height, chord, rhythm, doubling, part, *intervals = [
        features[start:stop] for start, stop in pairwise(_SECTION_OFFSETS)
    ]
    # The unit of time is the median inter-onset interval, since note values differ between works.
    gaps = np.sort(links.onsets[1:] - links.onsets[:-1])
    unit = gaps[len(gaps) // 2] if len(gaps) else notes.duration[0]
    kernels.fill_sizes(
        *(notes.onset, notes.duration, unit, previous, following, attacks.index, links.end_index),
        *(attacks.bounds, doublings.bounds, logarithms),
    )
    np.log2(logarithms, out=logarithms)  # faster in NumPy, which vectorises it
    logarithms *= 0.5
    log_duration = logarithms[0]

    pitches = _INITIAL_PITCHES.repeat(len(links.onsets) + 1, axis=1)
    kernels.fill_top_pitches(midi, attacks.index, links.end_index, pitches)
    kernels.fill_height_features(midi, attacks.index, pitches, height)
    kernels.fill_chord_features(midi, notes.is_top_line, links.chord_bounds, previous, chord)
    kernels.fill_rhythm_features(
        notes.onset, notes.duration, log_duration, previous, following, rhythm
    )
    duration_sums = np.bincount(attacks.index, log_duration)
    kernels.fill_doubling_features(
        *(midi, log_duration, duration_sums, attacks.index, attacks.bounds),
        *(doublings.order, doublings.bounds, doubling),
    )
    means = np.zeros((2, len(links.part_offsets) - 1))
    kernels.fill_part_features(
        midi, notes.is_top_line, notes.family, links.part_offsets, means, part
    )
    steps = midi - midi[previous], midi[following] - midi
    leaps = links.predecessors[1], links.successors[1]
    for values, output in zip(steps + leaps, intervals, strict=True):
        kernels.fill_interval_features(values, output)
    return features
