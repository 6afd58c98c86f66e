"""Literal definitions of the units. A note is (onset, duration in quarters, pitch)."""

import re
from collections import defaultdict
from fractions import Fraction


def format_note(duration, pitch):
    quarters = Fraction(duration)
    is_dyadic = quarters.denominator.bit_count() == 1
    return f"{float(quarters) if is_dyadic else quarters}:{pitch}"


def group_gchords(notes):
    """Return the g-chords in time order, each as a sorted list of its notes' labels."""
    labels_by_onset = defaultdict(list)
    for onset, duration, pitch in notes:
        labels_by_onset[onset].append(format_note(duration, pitch))
    return [sorted(labels_by_onset[onset]) for onset in sorted(labels_by_onset)]


def split_fragments(words):
    return [part for word in words for part in re.split("(?<=[aeiou])", word) if part]
