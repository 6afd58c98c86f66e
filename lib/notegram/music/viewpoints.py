"""Viewpoints: functions that map each note of a melody to a symbol.

A viewpoint returns one float per note, and NaN where it is undefined. A linked viewpoint, such as
`interval+duration`, combines several of them into one symbol.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from notegram.algorithms.hash_table import hash_rows
from notegram.array_types import BoolArray, FloatArray, IntArray
from notegram.errors import NotegramError

PAPER = "paper"
"""The name of Temperley and Chiu's viewpoint."""
_MELODY_KEY_COLUMNS = ("work_id", "part", "segment")
_HASH_SHIFT = np.uint64(11)  # leaves 53 bits, which a float64 holds exactly


@dataclass
class MelodyNotes:
    """The notes of concatenated melodies. A melody ends where the work, part or key changes."""

    events: pa.Table
    kind: str
    get_divisions: Callable[[], IntArray]
    """Returns the ticks per quarter note of each note's work. Only rhythm viewpoints call it."""

    def get_column(self, name: str) -> FloatArray:
        """Return the column `name` of `events` as floats, with NaN for null."""
        return self.events[name].to_numpy().astype(np.float64)

    @cached_property
    def is_first(self) -> BoolArray:
        """Whether each note is the first of its melody."""
        is_first = np.arange(len(self.events)) == 0
        for name in _MELODY_KEY_COLUMNS:
            values = self.events[name].fill_null(0).to_numpy()
            is_first[1:] |= values[1:] != values[:-1]
        return is_first

    def get_previous(self, values: FloatArray) -> FloatArray:
        """Return the preceding note's entry of `values`, or NaN at the start of a melody."""
        return np.where(self.is_first, np.nan, np.roll(values, 1))


type ViewpointFunction = Callable[[MelodyNotes], FloatArray]


@dataclass(frozen=True)
class Viewpoint:
    """An entry of `VIEWPOINTS`."""

    name: str
    compute: ViewpointFunction
    columns_by_kind: dict[str, list[str]]
    """The event columns that `compute` reads, for each work kind that it supports."""


VIEWPOINTS: dict[str, Viewpoint] = {}


def register_viewpoint(
    name: str, **columns_by_kind: list[str]
) -> Callable[[ViewpointFunction], ViewpointFunction]:
    """Return a decorator that adds a function to `VIEWPOINTS`.

    Args:
        name: The value of `--viewpoint` that selects the function.
        columns_by_kind: The event columns that it reads, for each work kind that it supports.
    """

    def register_function(function: ViewpointFunction) -> ViewpointFunction:
        VIEWPOINTS[name] = Viewpoint(name, function, columns_by_kind)
        return function

    return register_function


@register_viewpoint(
    PAPER, score=["midi", "tonic"], degrees=["step"], text=["word"], tokens=["word"]
)
def _compute_transposed_pitch(notes: MelodyNotes) -> FloatArray:
    """Transpose a score down to C. The counting stage then normalises each n-gram's octave."""
    pitches = _compute_pitch(notes)
    return pitches - notes.get_column("tonic") if notes.kind == "score" else pitches


@register_viewpoint("pitch", score=["midi"], degrees=["step"], tokens=["word"])
def _compute_pitch(notes: MelodyNotes) -> FloatArray:
    """Return the MIDI number, the diatonic step or the token's hash, according to the kind."""
    if notes.kind == "tokens":
        return _hash_tokens(notes.events["word"])
    return notes.get_column("midi" if notes.kind == "score" else "step")


@register_viewpoint("pitch_class", score=["midi"])
def _compute_pitch_class(notes: MelodyNotes) -> FloatArray:
    return _compute_pitch(notes) % 12


@register_viewpoint("scale_degree", score=["midi", "tonic"], degrees=["step"])
def _compute_scale_degree(notes: MelodyNotes) -> FloatArray:
    """Return semitones above the tonic, or the degree from 1 to 7 for the kind `degrees`."""
    pitches = _compute_transposed_pitch(notes)
    return pitches % 12 if notes.kind == "score" else (pitches - 1) % 7 + 1


@register_viewpoint("interval", score=["midi"], degrees=["step"])
def _compute_interval(notes: MelodyNotes) -> FloatArray:
    pitches = _compute_pitch(notes)
    return pitches - notes.get_previous(pitches)


@register_viewpoint("interval_from_first", score=["midi"], degrees=["step"])
def _compute_interval_from_first(notes: MelodyNotes) -> FloatArray:
    pitches = _compute_pitch(notes)
    first_pitches = pitches[notes.is_first][np.cumsum(notes.is_first) - 1]
    return np.where(notes.is_first, np.nan, pitches - first_pitches)


@register_viewpoint("contour", score=["midi"], degrees=["step"])
def _compute_contour(notes: MelodyNotes) -> FloatArray:
    return np.sign(_compute_interval(notes))


@register_viewpoint("duration", score=["sounding_duration"])
def _compute_duration(notes: MelodyNotes) -> FloatArray:
    """Return quarter notes. Division is correctly rounded, so equal fractions give equal floats."""
    return notes.get_column("sounding_duration") / notes.get_divisions()


@register_viewpoint("duration_ratio", score=["sounding_duration"])
def _compute_duration_ratio(notes: MelodyNotes) -> FloatArray:
    return _divide_by_previous(notes, notes.get_column("sounding_duration"))


@register_viewpoint("ioi", score=["onset"])
def _compute_ioi(notes: MelodyNotes) -> FloatArray:
    """Return the inter-onset interval: quarter notes since the previous note's onset."""
    return _compute_ioi_ticks(notes) / notes.get_divisions()


@register_viewpoint("ioi_ratio", score=["onset"])
def _compute_ioi_ratio(notes: MelodyNotes) -> FloatArray:
    return _divide_by_previous(notes, _compute_ioi_ticks(notes))


@register_viewpoint("position", score=["bar_position"])
def _compute_bar_position(notes: MelodyNotes) -> FloatArray:
    """Return quarter notes since the downbeat."""
    return notes.get_column("bar_position") / notes.get_divisions()


@register_viewpoint("downbeat", score=["bar_position"])
def _compute_downbeat(notes: MelodyNotes) -> FloatArray:
    """Return 1 for a note at the start of a bar, otherwise 0."""
    return 1 - np.abs(np.sign(notes.get_column("bar_position")))


def _compute_ioi_ticks(notes: MelodyNotes) -> FloatArray:
    onsets = notes.get_column("onset")
    return onsets - notes.get_previous(onsets)


def _divide_by_previous(notes: MelodyNotes, ticks: FloatArray) -> FloatArray:
    return ticks / notes.get_previous(np.where(ticks > 0, ticks, np.nan))


def parse_viewpoint(name: str) -> list[Viewpoint]:
    """Return the components of `name`: one viewpoint, or several joined by `+`.

    Raises:
        NotegramError: A component is unknown or cannot be linked.
    """
    names = [component.strip().lower().replace("-", "_") for component in name.split("+")]
    if unknown := [component for component in names if component not in VIEWPOINTS]:
        raise NotegramError(f"no viewpoint {unknown[0]!r}: choose from {', '.join(VIEWPOINTS)}")
    if PAPER in names and len(names) > 1:
        raise NotegramError(f"{PAPER!r} cannot be linked: use scale_degree+interval instead")
    return [VIEWPOINTS[component] for component in names]


def get_required_columns(name: str, kind: str) -> list[str]:
    """Return the event columns that the viewpoint `name` reads from works of this `kind`.

    Raises:
        NotegramError: The viewpoint does not support `kind`.
    """
    components = parse_viewpoint(name)
    if any(kind not in component.columns_by_kind for component in components):
        supported = ", ".join(
            viewpoint.name for viewpoint in VIEWPOINTS.values() if kind in viewpoint.columns_by_kind
        )
        raise NotegramError(f"works of kind {kind!r} have only the viewpoints {supported}")
    columns = {column for component in components for column in component.columns_by_kind[kind]}
    return [*_MELODY_KEY_COLUMNS, *sorted(columns)]


def compute_components(name: str, notes: MelodyNotes) -> list[FloatArray]:
    """Return the values of `notes` under each component of the viewpoint `name`."""
    # Adding zero turns -0.0, which hashes differently, into 0.0.
    return [component.compute(notes) + 0.0 for component in parse_viewpoint(name)]


def link_components(components: list[FloatArray]) -> FloatArray:
    """Return one symbol per note: the only component, or a 53-bit hash of all `components`.

    The symbol is NaN where any component is NaN.
    """
    if len(components) == 1:
        return components[0]
    rows = np.column_stack(components)
    return np.where(np.isnan(rows).any(axis=1), np.nan, hash_rows(rows) >> _HASH_SHIFT)


def _hash_tokens(tokens: pa.ChunkedArray) -> FloatArray:
    """Return a 53-bit hash of each token, so that chunks agree without a shared dictionary."""
    encoded = pc.dictionary_encode(tokens.combine_chunks())
    digests = b"".join(
        hashlib.blake2b(token.encode(), digest_size=8).digest()
        for token in encoded.dictionary.to_pylist()
    )
    hashes = np.frombuffer(digests, "<u8") >> _HASH_SHIFT
    return hashes.astype(np.float64)[encoded.indices.to_numpy()]
