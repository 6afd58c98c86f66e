"""Encoding of works and their events as symbol sequences, and readable labels for the symbols."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from notegram.algorithms.ngrams import Octave
from notegram.array_types import FloatArray, IntArray
from notegram.errors import NotegramError
from notegram.music import melody_selection, viewpoints

VOCABULARY_SCHEMA = pa.schema({"symbol": pa.float64(), "label": pa.string()})
_PAPER_OCTAVES = {"score": Octave(60, 12), "degrees": Octave(22, 7)}
_KINDS_WITHOUT_NOTES = ("text", "tokens")


@dataclass(frozen=True)
class EncodedSequences:
    """Concatenated symbol sequences, with the table rows that they came from."""

    symbols: FloatArray
    offsets: IntArray
    """Sequence i is `symbols[offsets[i]:offsets[i + 1]]`, and may be empty."""
    work_indices: IntArray
    """For each sequence, its row in the works table."""
    event_indices: IntArray | None
    """For each symbol, its row in the events table; None for the letters of a text."""
    format_labels: Callable[[IntArray], pa.Array]
    """Returns the readable form of the symbols at the given indices of `symbols`."""
    attributes: dict[str, FloatArray] = field(default_factory=dict)
    """For each of `Encoding.attributes`, one value per symbol; NaN where it is undefined."""

    def build_vocabulary(self) -> pa.Table:
        """Return the distinct symbols and their labels, in `VOCABULARY_SCHEMA`."""
        distinct, first_indices = np.unique(self.symbols, return_index=True)
        return pa.table([distinct, self.format_labels(first_indices)], schema=VOCABULARY_SCHEMA)


@dataclass(frozen=True)
class Encoding:
    """Which events of works of one `kind` form sequences, and the viewpoint that encodes them."""

    kind: str = "score"
    viewpoint: str = viewpoints.PAPER
    melody: str = "auto"
    """The value of `--melody`: `auto`, `lead` or `parts`."""
    mode: str | None = "major"
    """The mode of the melodies to keep, or None for all. Texts and tokens ignore it."""
    causal_keys: bool = False
    """Whether an estimated tonic must depend only on earlier notes."""
    attributes: tuple[viewpoints.Viewpoint, ...] = ()
    """Further viewpoints to compute for the notes that have a symbol."""

    @property
    def columns(self) -> list[str]:
        """The event columns that `encode_events` reads."""
        viewpoint_columns = self._viewpoint_columns
        if self.kind in _KINDS_WITHOUT_NOTES:
            return viewpoint_columns
        selection_columns = melody_selection.get_required_columns(
            self.melody, viewpoint_columns, self.causal_keys
        )
        return list(dict.fromkeys([*viewpoint_columns, *selection_columns]))

    @property
    def octave(self) -> Octave | None:
        """The octave that n-grams are normalised to, if the viewpoint does that."""
        is_paper = self._component_names == [viewpoints.PAPER]
        return _PAPER_OCTAVES.get(self.kind) if is_paper else None

    @property
    def max_interval(self) -> int | None:
        """The size of an octave if the symbols are pitches, otherwise None."""
        is_pitch = self._component_names in ([viewpoints.PAPER], ["pitch"])
        return _PAPER_OCTAVES[self.kind].size if is_pitch and self.kind in _PAPER_OCTAVES else None

    @property
    def has_labels(self) -> bool:
        """Whether the symbols are hashes or code points, which output must show as labels."""
        return self.kind in _KINDS_WITHOUT_NOTES or len(self._component_names) > 1

    @property
    def _viewpoint_columns(self) -> list[str]:
        columns = viewpoints.get_required_columns(self.viewpoint, self.kind)
        for attribute in self.attributes:
            columns += attribute.columns_by_kind[self.kind]
        return list(dict.fromkeys(columns))

    @property
    def _component_names(self) -> list[str]:
        return [component.name for component in viewpoints.parse_viewpoint(self.viewpoint)]

    def encode_events(self, works: pa.Table, events: pa.Table) -> EncodedSequences:
        """Return the symbol sequences of `works`, without the notes whose symbol is undefined.

        Args:
            works: A table with `work_id` and `divisions`.
            events: The events of `works`, in the same order, with at least `self.columns`.
        """
        if self.kind == "text":
            return _encode_letters(works, events)
        events = events.select(self.columns)
        if self.kind == "tokens":
            event_indices = np.arange(len(events))
        else:
            events = melody_selection.apply_keys(works, events, self.causal_keys)
            event_indices = melody_selection.select_melody_rows(
                works, events, self.melody, self.mode
            )
        selected = events.select(self._viewpoint_columns)
        if len(event_indices) < len(events) or (event_indices[1:] < event_indices[:-1]).any():
            selected = selected.take(event_indices)
        notes = viewpoints.MelodyNotes(
            selected,
            self.kind,
            lambda: works["divisions"].to_numpy()[_get_work_indices(works, selected)],
        )
        components = viewpoints.compute_components(self.viewpoint, notes)
        symbols = viewpoints.link_components(components)
        starts = np.flatnonzero(notes.is_first)
        work_indices = _get_work_indices(works, selected.select(["work_id"]).take(starts))
        offsets = np.append(starts, len(symbols))
        if (is_undefined := np.isnan(symbols)).any():
            offsets -= np.searchsorted(np.flatnonzero(is_undefined), offsets)
            symbols, event_indices = symbols[~is_undefined], event_indices[~is_undefined]

        def format_labels(indices: IntArray) -> pa.Array:
            if self.kind == "tokens":
                return events["word"].take(event_indices[indices]).combine_chunks()
            return _format_components([values[~is_undefined][indices] for values in components])

        attributes = {item.name: item.compute(notes)[~is_undefined] for item in self.attributes}
        return EncodedSequences(
            symbols, offsets, work_indices, event_indices, format_labels, attributes
        )

    def count_tokens(self, works: pa.Table, events: pa.Table) -> IntArray:
        """Return the number of symbols in each of `works`; the arguments are `encode_events`'s."""
        encoded = self.encode_events(works, events)
        lengths = np.diff(encoded.offsets)
        return np.bincount(encoded.work_indices, lengths, len(works)).astype(np.int64)


def merge_vocabularies(vocabularies: Iterable[pa.Table]) -> pa.Table:
    """Return the union of `vocabularies`, which have `VOCABULARY_SCHEMA`, sorted by symbol.

    Raises:
        NotegramError: Two labels have the same hash.
    """
    rows = pa.concat_tables([VOCABULARY_SCHEMA.empty_table(), *vocabularies])
    merged = rows.group_by(VOCABULARY_SCHEMA.names).aggregate([]).sort_by("symbol")
    if len(collisions := np.flatnonzero(np.diff(merged["symbol"].to_numpy()) == 0)):
        first, second = merged["label"][collisions[0] :][:2].to_pylist()
        raise NotegramError(f"the symbols {first!r} and {second!r} have the same hash; rename one")
    return merged


def get_labels(vocabulary: pa.Table, symbols: FloatArray | pa.Array) -> pa.Array:
    """Return the label of each of `symbols`, or null for one that is not in `vocabulary`."""
    indices = pc.index_in(symbols, vocabulary["symbol"])
    return vocabulary["label"].take(indices).combine_chunks()


def _get_work_indices(works: pa.Table, events: pa.Table) -> IntArray:
    return pc.index_in(events["work_id"], works["work_id"]).to_numpy().astype(np.int64)


def _format_components(components: list[FloatArray]) -> pa.Array:
    """Format each symbol as a number, or as a tuple such as `(-2, 0.5)` if it is linked."""
    columns = [pa.array(values).cast(pa.string()) for values in components]
    if len(columns) == 1:
        return columns[0]
    return pc.binary_join_element_wise("(", pc.binary_join_element_wise(*columns, ", "), ")", "")


def _encode_letters(works: pa.Table, events: pa.Table) -> EncodedSequences:
    """Encode each work as the code points of its words, joined by single spaces."""
    word_offsets = np.searchsorted(_get_work_indices(works, events), np.arange(len(works) + 1))
    words_by_work = pa.LargeListArray.from_arrays(word_offsets, events["word"].combine_chunks())
    texts = pc.binary_join(words_by_work, " ").to_pylist()
    code_points = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32)
    return EncodedSequences(
        symbols=code_points.astype(np.float64),
        offsets=np.cumsum([0, *map(len, texts)]),
        work_indices=np.arange(len(works)),
        event_indices=None,
        format_labels=lambda indices: pa.array(map(chr, code_points[indices]), pa.string()),
    )
