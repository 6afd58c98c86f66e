"""The melodies that a surprisal model is trained on: staged from a selection, or saved earlier."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, ValidationError

from notegram.algorithms.folds import Folds
from notegram.commands import surprisal_tasks
from notegram.commands.results import ResultWriter
from notegram.config import Config, SurprisalModelConfig
from notegram.corpus.selection import Selection
from notegram.errors import NotegramError
from notegram.execution.executor import Executor
from notegram.music.encoding import Encoding
from notegram.stages import surprisal_melodies
from notegram.stages.surprisal_melodies import ALPHABET_SCHEMA
from notegram.storage import filesystem, parquet
lazy from notegram.algorithms import mixture_network

MODEL_DIRECTORY = "surprisal_model"

_HEADER_FILE, _MELODIES_FILE, _ALPHABETS_FILE = (
    "model.json",
    "melodies.parquet",
    "alphabets.parquet",
)
_CHUNK_SUMMARY = pa.schema(
    [
        ("chunk", pa.int32()),
        ("note_count", pa.int64()),
        ("alphabets", pa.list_(pa.struct(ALPHABET_SCHEMA))),
    ]
)


@dataclass(frozen=True)
class StoredMelodies:
    """Melody tables in Parquet files."""

    uris: list[str]
    note_counts: list[int]
    """The size of each file."""
    alphabets: pa.Table
    """Rows of `ALPHABET_SCHEMA`, with repetitions."""
    work_count: int
    weights: dict[str, list[float]] | None = None
    """The mixture's weights by layer, once they are fitted."""

    def read_fingerprints(self) -> pa.ChunkedArray:
        """Return the fingerprint of each melody's work."""
        tables = (parquet.read_table(uri, ["fingerprint"]) for uri in self.uris)
        return pa.concat_tables(tables)["fingerprint"]


class ModelHeader(Config):
    """The content of a saved model's `model.json`."""

    format_version: Literal[1] = 1
    kind: Literal["score", "degrees", "tokens"]
    settings: SurprisalModelConfig
    work_count: int
    note_count: int
    weights: dict[str, list[Annotated[float, Field(ge=-100, le=100)]]] | None = None


def stage_melodies(
    selection: Selection, encoding: Encoding, folds: Folds, directory: str
) -> StoredMelodies:
    """Encode the works of `selection`, and write one melody table per chunk to `directory`."""

    def stage_chunk(works: pa.Table, events: pa.Table) -> pa.Table:
        work_folds = folds.get_indices(works["sample_key"].to_numpy())
        melodies, alphabets = surprisal_melodies.tabulate_melodies(
            works, events, encoding, work_folds
        )
        chunk_index = works["chunk"][0].as_py()
        parquet.write_table(f"{directory}/{parquet.format_part_name(chunk_index)}", melodies)
        note_count = pc.sum(works["tokens"]).as_py()
        row = [[chunk_index], [note_count], [alphabets.to_struct_array().combine_chunks()]]
        return pa.table(row, schema=_CHUNK_SUMMARY)

    summaries = selection.map_chunks(encoding.columns, stage_chunk, _CHUNK_SUMMARY).collect_table()
    return StoredMelodies(
        [f"{directory}/{parquet.format_part_name(index)}" for index in selection.chunk_indices],
        summaries.sort_by("chunk")["note_count"].to_pylist(),
        pa.Table.from_struct_array(pc.list_flatten(summaries["alphabets"])),
        selection.work_count,
    )


def fit_mixture(executor: Executor, encoding: Encoding, training: StoredMelodies) -> StoredMelodies:
    """Return `training` with the mixture's weights, which one task fits if it has none."""
    if training.weights:
        return training
    vocabularies = surprisal_melodies.merge_alphabets([training.alphabets])
    alphabets = surprisal_melodies.get_alphabet_arrays(vocabularies)
    fit = partial(surprisal_tasks.fit_mixture_weights, encoding, alphabets)
    rows = executor.map_items(
        [training.uris], [1], fit, surprisal_tasks.WEIGHT_SCHEMA
    ).collect_table()
    return replace(training, weights={row["name"]: row["weights"] for row in rows.to_pylist()})


def save_model(
    results: ResultWriter,
    config: SurprisalModelConfig,
    encoding: Encoding,
    training: StoredMelodies,
) -> None:
    """Add `MODEL_DIRECTORY` to `results`: the settings and the `training` melodies."""

    def add_file(name: str) -> str:
        return results.add_file(f"{MODEL_DIRECTORY}/{name}")

    options: dict[str, Any] = config.model_dump(include=set(SurprisalModelConfig.model_fields))
    header = ModelHeader.model_validate(
        {"kind": encoding.kind, "settings": options, "weights": training.weights}
        | {"work_count": training.work_count, "note_count": sum(training.note_counts)}
    )
    filesystem.write_json(add_file(_HEADER_FILE), header.model_dump())
    schema = surprisal_melodies.get_training_schema(encoding)
    parquet.write_tables(add_file(_MELODIES_FILE), schema, map(parquet.read_table, training.uris))
    alphabets = surprisal_melodies.merge_alphabets([training.alphabets])
    parquet.write_table(add_file(_ALPHABETS_FILE), surprisal_melodies.tabulate_alphabets(alphabets))


def read_model_header(directory: str) -> ModelHeader:
    """Return the header of the model that is saved in `directory`."""
    if not filesystem.get_file_info(uri := f"{directory}/{_HEADER_FILE}"):
        raise NotegramError(
            f"--load-model: {uri} does not exist; name the {MODEL_DIRECTORY} directory that "
            "--save-model wrote"
        )
    try:
        return ModelHeader.model_validate_json(filesystem.read_bytes(uri))
    except ValidationError as error:
        details = error.errors()[0]
        cause = ": ".join([*map(str, details["loc"]), details["msg"]])
        raise NotegramError(f"--load-model: {uri} is invalid: {cause}") from None


def load_melodies(directory: str, header: ModelHeader, encoding: Encoding) -> StoredMelodies:
    """Return the melodies of a saved model, after checking what the kernels take on trust."""
    uri, alphabets_uri = f"{directory}/{_MELODIES_FILE}", f"{directory}/{_ALPHABETS_FILE}"
    schema, alphabets = (
        surprisal_melodies.get_training_schema(encoding),
        parquet.read_table(alphabets_uri),
    )
    error = NotegramError(f"--load-model: the files in {directory} do not match; save it again")
    if alphabets.schema != ALPHABET_SCHEMA or parquet.read_schema(uri) != schema:
        raise error
    if header.settings.model == "mixture" and not mixture_network.has_expected_sizes(
        header.weights or {}
    ):
        raise error
    symbols = surprisal_melodies.merge_alphabets([alphabets])["symbol"]["symbol"].to_numpy()
    note_count, ends_line = 0, False
    for batch in filter(len, parquet.iterate_batches(uri)):
        lengths = [pc.list_value_length(column).fill_null(0) for column in batch.columns[2:]]
        is_known = np.isin(batch["symbol"].flatten().to_numpy(zero_copy_only=False), symbols)
        is_aligned = all(map(lengths[0].equals, lengths)) and pc.min(lengths[0]).as_py() > 0
        if not (is_aligned and is_known.all()) or batch["ends_line"].null_count:
            raise error
        note_count, ends_line = note_count + len(is_known), batch["ends_line"][-1].as_py()
    if note_count != header.note_count or not ends_line or not np.isfinite(symbols).all():
        raise error
    return StoredMelodies([uri], [note_count], alphabets, header.work_count, header.weights)
