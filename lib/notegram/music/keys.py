"""Splitting works at their notated key changes, and resolving the key of each segment."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from notegram.array_types import BoolArray, IntArray
from notegram.music import key_checks, key_finding, pitch, spelling
from notegram.music.key_finding import SegmentNotes
from notegram.music.key_names import MODE_SYNONYMS, MODES, TONIC_OFFSETS
from notegram.music.noteheads import Noteheads
from notegram.music.runs import get_run_offsets
from notegram.music.score import DeclaredKey, Score
from notegram.music.ties import Ties

MAJOR, MINOR = MODES.index("major"), MODES.index("minor")
_TONIC_OFFSET_BY_MODE = np.array(list(TONIC_OFFSETS.values()))
_MINOR_OFFSET = TONIC_OFFSETS["minor"]

SOURCES = ("declared", "checked", "corrected", "signature", "inferred")
DECLARED, CHECKED, CORRECTED, SIGNATURE, INFERRED = range(len(SOURCES))


class _StatedKey(NamedTuple):
    """The key of one segment as the file states it; the fields are those of `KeySegments`."""

    onset: int
    tonic: int
    mode: int
    source: int

    @property
    def signature(self) -> int:
        return self.tonic - TONIC_OFFSETS[MODES[self.mode]]


_NO_STATED_KEY = _StatedKey(0, 0, MAJOR, INFERRED)


@dataclass(slots=True)
class KeySegments:
    """The concatenated key segments of a batch of scores. Every score has at least one."""

    notehead_segment: IntArray
    """The segment index of each notehead; shape `(notehead_count,)`."""
    first_segment: IntArray
    """The index of each score's first segment; shape `(score_count,)`."""
    tonic: IntArray
    """A line-of-fifths index; shape `(segment_count,)`, like `mode` and `source`."""
    mode: IntArray
    """An index into `MODES`."""
    source: IntArray
    """An index into `SOURCES`."""


def find_stated_keys(noteheads: Noteheads, ties: Ties) -> KeySegments:
    """Return the key segments of a batch as its files state them.

    A signature without a mode is given as its major key, and a missing key as C major.

    Args:
        noteheads: The batch.
        ties: Its ties. A key in which no sounding note starts makes no segment.
    """
    offsets, counts = get_run_offsets(noteheads.counts).tolist(), noteheads.counts.tolist()
    changes_by_score = [
        _find_key_changes(
            score, noteheads.onset[start : start + count], ties.is_attack[start : start + count]
        )
        for score, start, count in zip(noteheads.scores, offsets, counts, strict=True)
    ]
    segment_counts = np.array([len(changes) for changes in changes_by_score])
    all_changes = [change for changes in changes_by_score for change in changes]
    onsets, tonic, mode, source = np.array(all_changes).T.copy()
    has_changes = len(onsets) > len(changes_by_score)
    segment = noteheads.find_intervals(onsets, segment_counts) if has_changes else noteheads.work
    return KeySegments(segment, get_run_offsets(segment_counts), tonic, mode, source)


def resolve_keys(stated: KeySegments, notes: SegmentNotes, noteheads: Noteheads) -> KeySegments:
    """Keep each declared key, check each default major, and estimate the other keys.

    Args:
        stated: The result of `find_stated_keys`, which is not modified.
        notes: The notes of its segments.
        noteheads: The batch, whose spelling decides between enharmonic tonics.
    """
    keys = replace(
        stated, tonic=stated.tonic.copy(), mode=stated.mode.copy(), source=stated.source.copy()
    )
    segment_counts = np.diff(keys.first_segment, append=len(keys.tonic))
    is_spelled = np.array([score.spelled for score in noteheads.scores]).repeat(segment_counts)
    _check_default_majors(keys, notes)
    _estimate_missing_keys(keys, notes, is_spelled)
    _spell_inferred_tonics(keys, noteheads)
    return keys


def spell_in_keys(midi: IntArray, keys: KeySegments) -> IntArray:
    """Return the pitch code of each notehead's `midi` number, spelled in its segment of `keys`."""
    # In C major, from E flat to G sharp; in A minor, from B flat to D sharp.
    signature = keys.tonic - _TONIC_OFFSET_BY_MODE[keys.mode]
    min_fifths = signature - np.where(keys.mode == MINOR, 2, 3)
    return spelling.spell_midi_numbers(midi, min_fifths[keys.notehead_segment])


def _find_key_changes(score: Score, onsets: IntArray, is_attack: BoolArray) -> list[_StatedKey]:
    """Return the keys of `score`, except restatements and keys in which no note starts."""
    key_by_onset = {0: _NO_STATED_KEY}
    # At equal onsets, a key with a mode takes precedence over a signature, then the later entry.
    for key in sorted(score.keys, key=lambda key: key.mode is not None):
        key_by_onset[max(key.onset, 0)] = _convert_declared_key(key)
    if len(key_by_onset) == 1 or not len(onsets):
        return [key_by_onset[0]]
    last_onset = int(onsets.max())
    boundaries = np.array(sorted(onset for onset in key_by_onset if onset <= last_onset))
    note_counts = np.bincount(
        boundaries.searchsorted(onsets[is_attack], "right") - 1, minlength=len(boundaries)
    )
    changes: list[_StatedKey] = []
    for onset in boundaries[note_counts > 0].tolist():
        if not changes or not _is_restatement(key_by_onset[onset], changes[-1]):
            changes.append(key_by_onset[onset])
    changes[0] = changes[0]._replace(onset=0)
    return changes


def _convert_declared_key(key: DeclaredKey) -> _StatedKey:
    onset = max(key.onset, 0)
    mode = MODE_SYNONYMS.get(key.mode or "", key.mode)
    if mode is None or mode not in TONIC_OFFSETS:
        return _StatedKey(onset, key.fifths, MAJOR, SIGNATURE)
    source = CHECKED if key.by_default and mode == "major" else DECLARED
    return _StatedKey(onset, key.fifths + TONIC_OFFSETS[mode], MODES.index(mode), source)


def _is_restatement(key: _StatedKey, previous: _StatedKey) -> bool:
    if previous.source == INFERRED:
        return False
    if key.source == SIGNATURE or (previous.source, key.source) == (SIGNATURE, CHECKED):
        return key.signature == previous.signature
    return (key.tonic, key.mode) == (previous.tonic, previous.mode)


def _check_default_majors(keys: KeySegments, notes: SegmentNotes) -> None:
    is_default = keys.source == CHECKED
    if not is_default.any():
        return
    segments = is_default.nonzero()[0]
    is_last = np.zeros(len(is_default), np.bool_)
    is_last[keys.first_segment - 1] = True  # index -1 is the last score's last segment
    tonic_shift, mode = key_checks.check_default_majors(
        notes.filter_segments(is_default),
        pitch.get_pitch_class(keys.tonic[segments]),
        is_last[segments],
    )
    keys.tonic[segments] += tonic_shift
    keys.mode[segments] = mode
    keys.source[segments[mode != MAJOR]] = CORRECTED


def _estimate_missing_keys(keys: KeySegments, notes: SegmentNotes, is_spelled: BoolArray) -> None:
    is_missing = keys.source >= SIGNATURE
    if not is_missing.any():
        return
    is_inferred = keys.source[is_missing] == INFERRED
    scores = key_finding.score_keys(
        notes.filter_segments(is_missing), is_inferred & ~is_spelled[is_missing]
    )
    signature, rows = keys.tonic[is_missing], np.arange(len(scores))
    major = pitch.get_pitch_class(signature)
    minor = 12 + pitch.get_pitch_class(signature + _MINOR_OFFSET)
    best = scores.argmax(axis=1)
    is_minor = np.where(is_inferred, best >= 12, scores[rows, minor] > scores[rows, major])
    # From five flats to six sharps; `_spell_inferred_tonics` may choose the enharmonic key.
    best_signature = (7 * best - _MINOR_OFFSET * is_minor + 5) % 12 - 5
    signature = np.where(is_inferred, best_signature, signature)
    keys.tonic[is_missing] = signature + _MINOR_OFFSET * is_minor
    keys.mode[is_missing] = np.where(is_minor, MINOR, MAJOR)


def _spell_inferred_tonics(keys: KeySegments, noteheads: Noteheads) -> None:
    """Choose the enharmonic tonic (F sharp or G flat) nearest to the mean spelling of the notes."""
    is_inferred = keys.source == INFERRED
    is_spelled = [score.spelled for score in noteheads.scores]
    if not is_inferred.any() or not any(is_spelled):
        return
    mask = is_inferred[keys.notehead_segment] & noteheads.broadcast_score_values(is_spelled)
    segment = keys.notehead_segment[mask]
    distances = pitch.get_fifths(noteheads.sounding[mask]) - keys.tonic[segment]
    totals = np.bincount(segment, distances, len(is_inferred))
    means = totals / np.maximum(np.bincount(segment, minlength=len(is_inferred)), 1)
    keys.tonic[:] += 12 * np.rint(means / 12).astype(np.int64)
