"""A 64-bit hash of a work's content, independent of its format and file name."""

from hashlib import blake2b

import numpy as np

from notegram.array_types import IntArray
from notegram.music.noteheads import Noteheads
from notegram.music.runs import reduce_runs
from notegram.music.ties import Ties


def hash_scores(noteheads: Noteheads, ties: Ties) -> IntArray:
    """Return each score's sum of the hashes of (onset, duration, MIDI number) of its notes.

    Args:
        noteheads: The batch. Onsets are taken relative to each score's first note.
        ties: Its ties; tied noteheads count as one note.
    """
    divisions = noteheads.broadcast_score_values([score.divisions for score in noteheads.scores])
    first_onsets = reduce_runs(np.minimum, noteheads.onset, noteheads.counts)
    ticks = noteheads.onset - noteheads.broadcast_score_values(first_onsets)
    # Division is correctly rounded, so equal fractions give equal bits for any `divisions`.
    onset = (ticks / divisions).view(np.uint64)
    duration = (ties.duration / divisions).view(np.uint64)
    midi = (noteheads.midi + 256).view(np.uint64)
    hashes = _mix_bits(_mix_bits(_mix_bits(onset) + duration) + midi)
    return reduce_runs(np.add, hashes * ties.is_attack, noteheads.counts).view(np.int64)


def hash_text(text: str) -> int:
    """Return a signed 64-bit hash of `text`."""
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)


def _mix_bits(values: np.ndarray) -> np.ndarray:
    """Apply the SplitMix64 finaliser to an array of `uint64`."""
    values = (values ^ (values >> 30)) * 0xBF58476D1CE4E5B9
    values = (values ^ (values >> 27)) * 0x94D049BB133111EB
    return values ^ (values >> 31)
