"""Source viewpoints: the value that a viewpoint would have for each candidate for the next note."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from notegram.algorithms.ppm_projection import Derivation, Projection
from notegram.algorithms.ragged import get_parent_indices
from notegram.array_types import FloatArray, IntArray
from notegram.errors import NotegramError
from notegram.music.note_attributes import AttributedNotes
from notegram.music.viewpoints import parse_viewpoint

MAX_DERIVED_VALUES = 5_000_000
"""The limit on the pairs of a situation and a candidate that one viewpoint tabulates."""

_PITCH = "symbol"


class _Rule(NamedTuple):
    attribute: str
    """The column whose distinct values are the candidates."""
    references: tuple[str, ...]
    """What else the value depends on, as named in `_get_reference`."""
    derive: Callable[..., FloatArray]
    """Maps candidates and references to values."""
    observe: Callable[[dict[str, FloatArray]], FloatArray] | None = None
    """Returns the notes' own values, if `derive` cannot."""


def _round_inexact(values: FloatArray) -> FloatArray:
    """Round to single precision, so that fractions such as 1/3 + 1/6 and 1/2 are equal."""
    return values.astype(np.float32).astype(np.float64)


def _derive_position(ioi: FloatArray, previous: FloatArray, bar_length: FloatArray) -> FloatArray:
    positions = (previous + ioi) % bar_length
    return _round_inexact(
        np.where(np.minimum(positions, bar_length - positions) < 1e-9, 0, positions)
    )


_METRE = "previous_position", "previous_bar_length"
_RULES = {
    "pitch": _Rule(_PITCH, (), np.positive),
    "pitch_class": _Rule(_PITCH, ("octave",), np.mod),
    "scale_degree": _Rule(_PITCH, ("tonic", "octave"), lambda x, tonic, size: (x - tonic) % size),
    "interval": _Rule(_PITCH, ("previous",), np.subtract),
    "interval_from_first": _Rule(_PITCH, ("first",), np.subtract),
    "contour": _Rule(_PITCH, ("previous",), lambda x, previous: np.sign(x - previous)),
    "duration": _Rule("duration", (), np.positive),
    "duration_ratio": _Rule("duration", ("divisor",), lambda x, last: _round_inexact(x / last)),
    "ioi": _Rule("ioi", (), np.positive),
    "ioi_ratio": _Rule("ioi", ("divisor",), lambda x, last: _round_inexact(x / last)),
    "position": _Rule(
        "ioi", _METRE, _derive_position, lambda columns: _round_inexact(columns["position"])
    ),
    "downbeat": _Rule(
        "ioi",
        _METRE,
        lambda *arguments: np.sign(_derive_position(*arguments)),
        lambda columns: np.abs(np.sign(columns["position"])),
    ),
}


def parse_sources(text: str) -> list[list[str]]:
    """Return the component names of each comma-separated source viewpoint in `text`.

    >>> parse_sources("pitch, Interval+duration")
    [['pitch'], ['interval', 'duration']]

    Raises:
        NotegramError: A source is unknown or does not depend on pitch.
    """
    sources = [[part.name for part in parse_viewpoint(name)] for name in text.split(",")]
    pitch_names = [name for name, rule in _RULES.items() if rule.attribute == _PITCH]
    for names in sources:
        if set(names).isdisjoint(pitch_names):
            raise NotegramError(
                f"{'+'.join(names)} cannot predict pitch: a source needs one of "
                f"{', '.join(pitch_names)}; --model ppm predicts a viewpoint's own values"
            )
        if unsupported := [name for name in names if name not in _RULES]:
            raise NotegramError(f"{unsupported[0]} cannot be part of a source viewpoint")
    return sources


def build_projection(names: list[str], notes: AttributedNotes, octave: int) -> Projection:
    """Return the projection onto pitch of the viewpoint that links `names`.

    Args:
        names: One source from `parse_sources`.
        notes: Melodies whose symbols are pitches.
        octave: The number of pitches in an octave.
    """
    rules = [_RULES[name] for name in names]
    references = [
        [_get_reference(name, rule.attribute, notes, octave) for name in rule.references]
        for rule in rules
    ]
    observed = [
        rule.observe(notes.columns)
        if rule.observe
        else rule.derive(notes.columns[rule.attribute], *columns)
        for rule, columns in zip(rules, references, strict=True)
    ]
    is_defined = ~np.isnan(observed).any(axis=0)
    derivations = []
    for attribute in dict.fromkeys([_PITCH, *(rule.attribute for rule in rules)]):
        indices = [index for index, rule in enumerate(rules) if rule.attribute == attribute]
        # Melodies of one note have no inter-onset interval, but `position` needs a candidate.
        alphabet = notes.alphabets[attribute] if len(notes.alphabets[attribute]) else np.ones(1)
        columns = [column[is_defined] for index in indices for column in references[index]]
        cases = _number_tuples(columns, int(is_defined.sum()))
        examples = np.flatnonzero(is_defined)[np.unique(cases, return_index=True)[1]]
        shape, size = (len(examples), len(alphabet)), len(examples) * len(alphabet)
        if size > MAX_DERIVED_VALUES:
            raise NotegramError(
                f"{'+'.join(names)} derives {size:,} values from {len(alphabet):,} distinct "
                f"candidates, above the limit of {MAX_DERIVED_VALUES:,}; quantise the rhythm or "
                "choose another --viewpoint"
            )
        values = []
        for index in indices:
            arguments = (column[examples, None] for column in references[index])
            table = np.broadcast_to(rules[index].derive(alphabet, *arguments), shape)
            values.append(np.append(table, observed[index][is_defined]))
        ids = _number_tuples(values, size + len(cases))
        derivations.append(Derivation(ids[:size].reshape(shape), cases, ids[size:]))
    return Projection(is_defined, derivations)


def _get_reference(name: str, attribute: str, notes: AttributedNotes, octave: int) -> FloatArray:
    """Return the reference `name` of each note's `attribute`, or NaN where there is none."""
    values, starts = notes.columns[attribute], notes.offsets[:-1]

    def shift_values(column: FloatArray, first_value: float = np.nan) -> FloatArray:
        shifted = np.roll(column, 1)
        shifted[starts] = first_value
        return shifted

    match name:
        case "octave":
            return np.full(len(values), float(octave))
        case "tonic":
            return (values - notes.columns["scale_degree"]) % octave
        case "first":
            return shift_values(values[starts][get_parent_indices(notes.offsets)])
        case "previous":
            return shift_values(values)
        case "divisor":
            return shift_values(np.where(values > 0, values, np.nan))
        case "previous_position":
            return shift_values(notes.columns["position"], 0)
    # A tiny bar puts every candidate for a melody's first note on the downbeat, as IDyOM does.
    return shift_values(notes.columns["bar_length"], 1e-12)


def _number_tuples(columns: list[FloatArray], row_count: int) -> IntArray:
    """Return an ID for each of the `row_count` rows of `columns`; equal rows have equal IDs."""
    ids = np.zeros(row_count, np.int64)
    for column in columns:
        distinct, indices = np.unique(column, return_inverse=True)
        ids = np.unique(ids * len(distinct) + indices, return_inverse=True)[1]
    return ids
