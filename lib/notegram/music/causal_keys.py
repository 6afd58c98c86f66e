"""The tonic at each note as estimated from earlier notes only, for predictive models."""

import numpy as np

from notegram.array_types import BoolArray, IntArray
from notegram.music import key_finding, keys
from notegram.music.runs import find_run_starts

_BLOCK_SIZE = 1 << 16


def estimate_causal_tonics(
    segment: IntArray,
    onset: IntArray,
    midi: IntArray,
    is_note: BoolArray,
    stated_tonic: IntArray,
    source: IntArray,
) -> IntArray:
    """Return a tonic pitch class for each notehead that depends only on earlier onsets.

    A stated tonic is kept. Otherwise the notes of the segment that start earlier choose between
    the two keys of the signature, or among all 24 keys. All arrays have shape `(notehead_count,)`.

    Args:
        segment: The index of the key segment, unique across works.
        onset: The onset in ticks.
        midi: The MIDI number.
        is_note: False for grace notes and tie continuations, which are not counted.
        stated_tonic: The pitch class of the stated tonic, or of a signature's major tonic.
        source: An index into `keys.SOURCES`.
    """
    tonics = stated_tonic.copy()
    rows = np.flatnonzero(source >= keys.SIGNATURE)
    if not len(rows):
        return tonics
    rows = rows[np.lexsort((onset[rows], segment[rows]))]
    segment_starts = find_run_starts(segment[rows])
    is_chord_start = np.diff(onset[rows], prepend=-1) != 0
    is_chord_start[segment_starts] = True
    chord_starts, chord = np.flatnonzero(is_chord_start), is_chord_start.cumsum() - 1
    bins = (chord + 1) * 12 + midi[rows] % 12
    counts = np.bincount(bins[is_note[rows]], minlength=(len(chord_starts) + 1) * 12)
    earlier_counts = counts.reshape(-1, 12).cumsum(axis=0)
    first_chords = chord[segment_starts]
    first_chord = first_chords.repeat(np.diff(first_chords, append=len(chord_starts)))
    chord_tonics = np.empty(len(chord_starts), np.int64)
    for start in range(0, len(chord_starts), _BLOCK_SIZE):  # bounds the memory of the key scores
        block = slice(start, min(start + _BLOCK_SIZE, len(chord_starts)))
        block_rows = rows[chord_starts[block]]
        chord_tonics[block] = _choose_tonics(
            earlier_counts[block] - earlier_counts[first_chord[block]],
            stated_tonic[block_rows],
            source[block_rows] == keys.SIGNATURE,
        )
    tonics[rows] = chord_tonics[chord]
    return tonics


def _choose_tonics(counts: IntArray, major_tonic: IntArray, has_signature: BoolArray) -> IntArray:
    """Return the best tonic for each row of pitch-class `counts`; a tie goes to the first major."""
    scores = counts.astype(np.float64) @ key_finding.load_count_weights()  # exact: all integers
    rows, minor_tonic = np.arange(len(counts)), (major_tonic + 9) % 12
    is_minor = scores[rows, 12 + minor_tonic] > scores[rows, major_tonic]
    signature_tonic = np.where(is_minor, minor_tonic, major_tonic)
    return np.where(has_signature, signature_tonic, scores.argmax(axis=1) % 12)
