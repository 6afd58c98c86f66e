"""The Zipf measures of a batch of works, and of a pooled spectrum. docs/zipf.md has the method."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from notegram.algorithms.curve_fitting import fit_spectra
from notegram.algorithms.heaps import fit_heaps_curves
from notegram.algorithms.likelihood_ratios import compare_likelihoods
from notegram.algorithms.ragged import count_values
from notegram.algorithms.seeds import derive_seed
from notegram.algorithms.tail_index import tail_test
from notegram.algorithms.token_sequences import TokenSequences
from notegram.algorithms.zipf_thresholds import MIN_TYPE_COUNT
from notegram.array_types import BoolArray, IntArray
from notegram.config import Zipf
from notegram.music import units
from notegram.stages.zipf_schemas import FIT_SCHEMA, LIKELIHOOD_SCHEMA, TAIL_SCHEMA, UNIT_SCHEMA

MAX_TAIL_TYPE_COUNT = 200_000  # above this, Voitalov's test uses a random sample of the types

type _UnitSequences = Iterator[tuple[str, str, TokenSequences]]
"""The unit, the model and the sequences. The first unit is the one that `min_notes` counts."""


def get_event_columns(config: Zipf) -> list[str]:
    """Return the events columns that `measure_batch` reads with this `config`."""
    return [*units.get_note_columns(config.written), "word"]


def measure_batch(works: pa.RecordBatch, config: Zipf) -> pa.RecordBatch:
    """Return one row of `UNIT_SCHEMA` per work, unit and model.

    Args:
        works: `work_id`, `kind`, `divisions`, `fingerprint`, and a list column for each of
            `get_event_columns(config)`.
        config: The options of the analysis.
    """
    segmenters = {"score": _segment_scores, "text": _segment_texts, "tokens": _segment_tokens}
    batches = [pa.RecordBatch.from_pylist([], UNIT_SCHEMA)]
    for kind, segment_works in segmenters.items():
        kind_works = works.filter(pc.equal(works["kind"], kind))
        if not len(kind_works):
            continue
        is_tested = None
        for unit, model, sequences in segment_works(kind_works, config):
            if is_tested is None:
                is_tested = np.diff(sequences.offsets) >= config.min_notes
            batches.append(_measure_unit(kind_works, unit, model, sequences, is_tested, config))
    return pa.concat_batches(batches)


def measure_spectrum(
    frequencies: ArrayLike, type_counts: ArrayLike, config: Zipf, note_count: int
) -> dict[str, Any]:
    """Return the `FIT_SCHEMA` and `LIKELIHOOD_SCHEMA` columns of a pool.

    Args:
        frequencies: The distinct frequencies, in any order.
        type_counts: The number of types with each frequency.
        config: The options of the analysis.
        note_count: The size of the pool's works. The tail is tested if it is at least `min_notes`.
    """
    order = np.argsort(frequencies)
    ascending = np.asarray(frequencies, np.int64)[order]
    counts = np.asarray(type_counts, np.int64)[order]
    fits = fit_spectra(ascending, counts, np.array([0, len(counts)]))
    row = {"tokens": int(ascending @ counts), "types": counts.sum()}
    row |= {name: column[0] for name, column in fits.items()}
    if row["tokens"] and note_count >= config.min_notes:
        row |= _test_tail(ascending, counts, derive_seed(config.seed, "pool"), config)
    fields = [*FIT_SCHEMA, *LIKELIHOOD_SCHEMA]
    return {field.name: _to_array([row.get(field.name)], field)[0].as_py() for field in fields}


def _derive_work_seeds(works: pa.RecordBatch, config: Zipf, *purpose: str) -> list[int]:
    fingerprints = works["fingerprint"].to_pylist()
    return [derive_seed(config.seed, fingerprint, *purpose) for fingerprint in fingerprints]


def _segment_scores(scores: pa.RecordBatch, config: Zipf) -> _UnitSequences:
    models = {"real": units.NoteSequences.from_scores(scores, config.written)}
    if config.null_model:
        seeds = _derive_work_seeds(scores, config, "shuffle")
        models["shuffled"] = models["real"].shuffle_notes(seeds)
    for model, sequences in models.items():
        notes = sequences.to_tokens()
        if model == "real":  # shuffling does not change the frequencies of notes
            yield "notes", model, notes
        yield "gchords", model, notes.merge_spans(sequences.chord_offsets, units.CHORD_SEPARATOR)
        seeds = _derive_work_seeds(scores, config, "ngca", model)
        yield "ngca", model, units.compress_sequences(notes, seeds, units.TOKEN_SEPARATOR)


def _segment_texts(texts: pa.RecordBatch, config: Zipf) -> _UnitSequences:
    words = units.encode_words(texts)
    yield "words", "real", words
    fragments = units.split_fragments(words)
    yield "fragments", "real", fragments
    seeds = _derive_work_seeds(texts, config, "ngca", "real")
    yield "ngca", "real", units.compress_sequences(fragments, seeds, units.FRAGMENT_SEPARATOR)


def _segment_tokens(works: pa.RecordBatch, config: Zipf) -> _UnitSequences:
    tokens = units.encode_tokens(works)
    yield "tokens", "real", tokens
    seeds = _derive_work_seeds(works, config, "ngca", "real")
    yield "ngca", "real", units.compress_sequences(tokens, seeds, units.TOKEN_SEPARATOR)


def _measure_unit(
    works: pa.RecordBatch,
    unit: str,
    model: str,
    sequences: TokenSequences,
    is_tested: BoolArray,
    config: Zipf,
) -> pa.RecordBatch:
    type_frequencies = np.bincount(sequences.type_indices)
    frequencies, type_counts, offsets = count_values(type_frequencies, sequences.type_offsets)
    lengths, length_counts, length_offsets = count_values(
        sequences.lengths[sequences.type_indices], sequences.offsets
    )
    heaps = fit_heaps_curves(sequences)
    vocabulary_sizes = np.diff(sequences.type_offsets)

    tail_names = TAIL_SCHEMA.names + LIKELIHOOD_SCHEMA.names
    tail_columns = {name: np.full(len(works), None) for name in tail_names}
    seeds = _derive_work_seeds(works.filter(is_tested), config, "tail", unit, model)
    for index, seed in zip(np.flatnonzero(is_tested), seeds, strict=True):
        span = slice(offsets[index], offsets[index + 1])
        for name, value in _test_tail(frequencies[span], type_counts[span], seed, config).items():
            tail_columns[name][index] = value

    columns = {
        "work_id": works["work_id"],
        "unit": [unit] * len(works),
        "model": [model] * len(works),
        "tokens": np.diff(sequences.offsets),
        "types": vocabulary_sizes,
        **fit_spectra(frequencies, type_counts, offsets),
        "heaps_nu": np.where(vocabulary_sizes >= MIN_TYPE_COUNT, heaps.exponents, np.nan),
        **tail_columns,
    }
    vocabulary = sequences.labels, sequences.lengths, type_frequencies
    arrays = [_to_array(columns[f.name], f) for f in UNIT_SCHEMA if f.name in columns]
    arrays += [
        _to_list_array("spectrum", offsets, frequencies, type_counts),
        _to_list_array("lengths", length_offsets, lengths, length_counts),
        _to_list_array("heaps", heaps.offsets, heaps.token_counts, heaps.type_counts),
        _to_list_array("vocabulary", sequences.type_offsets, *vocabulary),
    ]
    return pa.RecordBatch.from_arrays(arrays, schema=UNIT_SCHEMA)


def _test_tail(
    frequencies: IntArray, type_counts: IntArray, seed: int, config: Zipf
) -> dict[str, Any]:
    """Return the `TAIL_SCHEMA` columns, and the `LIKELIHOOD_SCHEMA` columns if they are defined."""
    tests = []
    for run_index in range(config.tail_runs):
        sample = _sample_types(frequencies, type_counts, derive_seed(seed, "sample", run_index))
        tests.append(tail_test(sample, derive_seed(seed, run_index)))
    comparison = compare_likelihoods(frequencies, type_counts)
    return {
        **asdict(tests[0]),
        **(comparison._asdict() if comparison else {}),
        "power_law": tests[0].power_law,
        "pass_share": sum(test.power_law == "pass" for test in tests) / len(tests),
        "tail_types": len(sample),
    }


def _sample_types(frequencies: IntArray, type_counts: IntArray, seed: int) -> IntArray:
    """Return each type's frequency, or `MAX_TAIL_TYPE_COUNT` drawn without replacement."""
    if (type_count := type_counts.sum()) <= MAX_TAIL_TYPE_COUNT:
        return np.repeat(frequencies, type_counts)
    indices = np.random.default_rng(seed).choice(type_count, MAX_TAIL_TYPE_COUNT, replace=False)
    return frequencies[np.searchsorted(np.cumsum(type_counts), indices, side="right")]


def _to_array(values: Any, field: pa.Field) -> pa.Array:
    return pa.array(values, field.type, from_pandas=True)  # NaN becomes null


def _to_list_array(name: str, offsets: IntArray, *children: Any) -> pa.Array:
    list_type = UNIT_SCHEMA.field(name).type
    structs = pa.StructArray.from_arrays(children, fields=list(list_type.value_type))
    return pa.ListArray.from_arrays(offsets.astype(np.int32), structs, list_type)
