"""Merging tied noteheads into sounding notes."""

from typing import NamedTuple

import numpy as np

from notegram import limits
from notegram.array_types import BoolArray, IntArray
from notegram.music.noteheads import SORT_KEYS_PER_TICK, Noteheads
from notegram.music.score import TIE_START, TIE_STOP

type _RowPairs = tuple[IntArray, IntArray]


class Ties(NamedTuple):
    """The matched ties of a batch, and the sounding notes that result."""

    starts: IntArray
    """The row at which each tie starts; shape `(tie_count,)`."""
    stops: IntArray
    """The row at which each tie stops; shape `(tie_count,)`."""
    is_attack: BoolArray
    """True on one notehead of each sounding note: the first that is not a grace note."""
    duration: IntArray
    """The duration of the whole sounding note; valid where `is_attack`."""


def merge_ties(noteheads: Noteheads) -> Ties:
    """Match each tie start in `noteheads` with a notehead of the same part and pitch at its end."""
    is_attack = np.ones(len(noteheads), np.bool_)
    flagged = (noteheads.flags & TIE_START).nonzero()[0]
    if not len(flagged):
        return Ties(flagged, flagged, is_attack, noteheads.duration)
    has_duration = noteheads.duration[flagged] > 0
    starts, stops = _match_notes(noteheads, flagged[has_duration])
    duration = noteheads.duration.copy()
    last = _find_chain_ends(starts, stops, len(noteheads))
    duration[starts] = noteheads.onset[last] + noteheads.duration[last] - noteheads.onset[starts]
    is_attack[stops] = False
    if len(starts) < len(flagged):  # the remaining ties may start or stop on a grace note
        unmatched = np.setdiff1d(flagged[has_duration], starts, assume_unique=True)
        note_starts, grace_stops = _match_notes_to_graces(noteheads, unmatched)
        grace_starts, note_stops = _match_graces(noteheads, flagged[~has_duration])
        is_attack[grace_stops] = is_attack[grace_starts] = False
        starts = np.concatenate([starts, note_starts, grace_starts])
        stops = np.concatenate([stops, grace_stops, note_stops])
    return Ties(starts, stops, is_attack, duration)


def _get_continuation_keys(noteheads: Noteheads, rows: IntArray) -> IntArray:
    """Return the `sort_key` of a notehead that would continue each of `rows`."""
    return noteheads.sort_key[rows] + noteheads.duration[rows] * SORT_KEYS_PER_TICK


def _can_stop_tie(noteheads: Noteheads, rows: IntArray) -> BoolArray:
    has_implicit_stops = np.array([not score.marks_tie_stops for score in noteheads.scores])
    return (noteheads.flags[rows] & TIE_STOP > 0) | has_implicit_stops[noteheads.work[rows]]


def _match_notes(noteheads: Noteheads, starts: IntArray) -> _RowPairs:
    keys = _get_continuation_keys(noteheads, starts)
    first = noteheads.sort_key.searchsorted(keys)
    candidate_counts = noteheads.sort_key.searchsorted(keys, "right") - first
    is_unique = (candidate_counts == 1) & (np.bincount(first)[first] == 1)
    unique = is_unique.nonzero()[0]
    unique = unique[_can_stop_tie(noteheads, first[unique])]
    ambiguous = (~is_unique & (candidate_counts > 0)).nonzero()[0]
    if not len(ambiguous):
        return starts[unique], first[unique]
    unison_starts, unison_stops = _match_unisons(noteheads, starts[ambiguous], first[ambiguous])
    return np.append(starts[unique], unison_starts), np.append(first[unique], unison_stops)


def _match_unisons(noteheads: Noteheads, starts: IntArray, first: IntArray) -> _RowPairs:
    """Match ties whose candidates, from row `first`, share a `sort_key`; same voice goes first."""
    groups = np.unique(first)
    sizes = noteheads.sort_key.searchsorted(noteheads.sort_key[groups], "right") - groups
    stop_groups = groups.repeat(sizes)
    stops = stop_groups + _rank_duplicates(stop_groups)
    can_stop = _can_stop_tie(noteheads, stops)
    stops, stop_groups = stops[can_stop], stop_groups[can_stop]
    voice_count = limits.MAX_PARTS + 1
    left, right = _match_equal_values(
        first * voice_count + noteheads.voice[starts],
        stop_groups * voice_count + noteheads.voice[stops],
    )
    other_left, other_right = _match_equal_values(
        np.delete(first, left), np.delete(stop_groups, right)
    )
    return (
        np.append(starts[left], np.delete(starts, left)[other_left]),
        np.append(stops[right], np.delete(stops, right)[other_right]),
    )


def _rank_duplicates(sorted_values: IntArray) -> IntArray:
    """Return the number of equal values before each of `sorted_values`."""
    return np.arange(len(sorted_values)) - sorted_values.searchsorted(sorted_values)


def _match_equal_values(left: IntArray, right: IntArray) -> _RowPairs:
    """Return indices that pair the n-th copy of a value in `left` with its n-th in `right`."""
    left_order, right_order = left.argsort(kind="stable"), right.argsort(kind="stable")
    left, right = left[left_order], right[right_order]
    matches = right.searchsorted(left) + _rank_duplicates(left)
    has_match = matches < right.searchsorted(left, "right")
    return left_order[has_match], right_order[matches[has_match]]


def _match_notes_to_graces(noteheads: Noteheads, starts: IntArray) -> _RowPairs:
    """Match each of `starts` with a grace note at its end that has the `TIE_STOP` flag."""
    keys = _get_continuation_keys(noteheads, starts) - 1
    stops = noteheads.sort_key.searchsorted(keys).clip(max=len(noteheads) - 1)
    has_match = (noteheads.sort_key[stops] == keys) & (noteheads.flags[stops] & TIE_STOP > 0)
    return starts[has_match], stops[has_match]


def _match_graces(noteheads: Noteheads, starts: IntArray) -> _RowPairs:
    """Match each grace note in `starts` with the next notehead of the same pitch and onset."""
    starts = starts[starts + 1 < len(noteheads)]
    stops = starts + 1
    is_same_note = noteheads.sort_key[stops] - noteheads.sort_key[starts] <= 1
    has_match = is_same_note & _can_stop_tie(noteheads, stops)
    return starts[has_match], stops[has_match]


def _find_chain_ends(starts: IntArray, stops: IntArray, row_count: int) -> IntArray:
    """Return the last row of each tie's chain, by pointer jumping."""
    successor = np.arange(row_count)
    successor[starts] = stops
    while np.count_nonzero((next_stops := successor[stops]) != stops):
        successor[starts] = stops = next_stops
    return stops
