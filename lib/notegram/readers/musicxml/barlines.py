"""Aligns the barlines of the parts, which a MusicXML file times independently."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, compress, count, groupby, zip_longest
from math import gcd
from operator import ne

from notegram.readers.notation import WarningLog, check_tick_range

_SHORTFALL_DIVISOR = 16
"""A bar that is short by less than a quarter note divided by this has only a rounding error."""
_OVERHANG_DIVISOR = 4


@dataclass(eq=False)
class Timeline:
    """The bars of one part or staff. Times are in ticks from the start of each bar."""

    metres: list[int]
    """The length that the time signature gives, or 0 without one."""
    lengths: list[int]
    """The end of the content."""
    note_ends: list[int]
    """The end of the last note, not counting rests."""
    note_counts: list[int]

    @cached_property
    def note_count(self) -> int:
        """The number of notes in all bars."""
        return sum(self.note_counts)

    def has_notes_in(self, bar: int) -> bool:
        """Return whether the bar with index `bar` exists and has notes."""
        return any(self.note_counts[bar : bar + 1])


def compute_score_metres(parts: list[Timeline]) -> list[int] | None:
    """Return the score's metre in each bar, or None unless `parts` differ in metre only."""
    metres = [part.metres for part in parts]
    if all(part_metre == metres[0] for part_metre in metres) or len(set(map(len, metres))) > 1:
        return None
    score_metres: list[int] = []
    for part_metres, bars in groupby(zip(*metres, strict=True)):
        start = len(score_metres)
        end = start + sum(1 for _ in bars)
        score_metres += [_choose_score_metre(parts, part_metres, slice(start, end))] * (end - start)
    return score_metres


def compute_stretch_targets(parts: list[Timeline], score_metres: list[int]) -> list[list[int]]:
    """Return, per part and bar, the entry of `score_metres` to stretch the bar to, or 0."""
    lengths = [
        max(part.lengths[bar] for part in parts if part.metres[bar] == metre)
        for bar, metre in enumerate(score_metres)
    ]
    return [_compute_part_stretch_targets(part, score_metres, lengths) for part in parts]


def _compute_part_stretch_targets(
    part: Timeline, score_metres: list[int], lengths: list[int]
) -> list[int]:
    """Do not stretch a metre if most of its bars match `lengths`: only its signature is wrong."""
    pairs = list(zip(part.metres, score_metres, strict=True))
    mismatch_votes: Counter[tuple[int, int]] = Counter()
    for bar, (part_metre, metre) in enumerate(pairs):
        if part_metre not in (0, metre) and part.has_notes_in(bar):
            mismatch_votes[part_metre, metre] += 1 if part.lengths[bar] != lengths[bar] else -1
    return [metre if mismatch_votes[part_metre, metre] > 0 else 0 for part_metre, metre in pairs]


def _choose_score_metre(parts: list[Timeline], part_metres: tuple[int, ...], bars: slice) -> int:
    """Return the metre that other parts' bars match in length, else the one with most notes."""
    matching_bar_counts = dict.fromkeys(filter(None, part_metres), 0)
    note_counts = matching_bar_counts.copy()
    for part, part_metre in zip(parts, part_metres, strict=True):
        if part_metre:
            note_counts[part_metre] += part.note_count
            for length in part.lengths[bars]:
                if length != part_metre and length in matching_bar_counts:
                    matching_bar_counts[length] += 1
    return max(
        matching_bar_counts,
        key=lambda metre: (matching_bar_counts[metre], note_counts[metre]),
        default=0,
    )


def compute_barlines(
    parts: list[Timeline], resolution: int, warnings: WarningLog
) -> dict[Timeline, list[int]]:
    """Return each part's barline times, including the last. Equal metres share barlines."""
    shared_bar_count = min((len(part.metres) for part in parts if part.metres), default=0)
    parts_by_metres = defaultdict(list)
    for part in parts:
        parts_by_metres[tuple(part.metres[:shared_bar_count])].append(part)
    onsets_by_part: dict[Timeline, list[int]] = {}
    for group in parts_by_metres.values():
        onsets = list(accumulate(_compute_bar_lengths(group, resolution, warnings), initial=0))
        check_tick_range(onsets[-1])
        onsets_by_part |= dict.fromkeys(group, onsets)
    return onsets_by_part


def _compute_bar_lengths(parts: list[Timeline], resolution: int, warnings: WarningLog) -> list[int]:
    """Return each bar's longest content length, or its metre if it is empty."""
    metres = max((part.metres for part in parts), key=len)
    contents = list(zip_longest(*(part.lengths for part in parts), fillvalue=0))
    lengths = list(map(max, contents))
    for bar in compress(count(), map(ne, lengths, metres, strict=False)):
        metre, length = metres[bar], lengths[bar]
        if not length or 0 < (metre - length) * _SHORTFALL_DIVISOR < resolution:
            lengths[bar] = metre
        elif 0 < metre < length:
            is_unanimous = length == min(contents[bar])
            if not is_unanimous:
                length = _compute_overfull_length(parts, bar, metre)
            note_end = max(part.note_ends[bar] for part in parts if bar < len(part.note_ends))
            lengths[bar] = _trim_overhang(length, note_end, metre, resolution)
            if lengths[bar] < length:
                warnings.add("content that overhangs its bar was ignored for the bar's length")
            if lengths[bar] > metre and not is_unanimous:
                warnings.add("a bar that is overfull in some parts was lengthened in all")
    return lengths


def _compute_overfull_length(parts: list[Timeline], bar: int, metre: int) -> int:
    """Ignore parts without notes: some editors fill a bar of any metre with a breve rest."""
    return max([metre, *(part.lengths[bar] for part in parts if part.has_notes_in(bar))])


def _trim_overhang(length: int, note_end: int, metre: int, resolution: int) -> int:
    """Return the overfull `length` without an overhang that would move later bars off the beat.

    An overhang is any amount of rests, or notes that pass the metre by less than a 16th note.
    """
    beat = gcd(metre, resolution)
    if length % beat == 0:
        return length
    if (note_end - metre) * _OVERHANG_DIVISOR < resolution:
        return metre
    # The notes do lengthen the bar, as in a cadenza, which may still be padded.
    excess = length % beat
    return length - excess if excess * _OVERHANG_DIVISOR < resolution else length
