"""Reading the works of a chunk with `--key`, `--part` and the metadata's `melody_part` applied."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from notegram.config import Config
from notegram.corpus.manifest import Corpus
from notegram.music import key_names, melody_selection, overrides, pitch
from notegram.music.runs import find_run_starts

_REQUIRED_COLUMNS = ("work_id", "kind", "written_notes", "tonic", "mode", "key_source")


def read_overridden_works(
    corpus: Corpus, chunk_index: int, columns: Sequence[str], config: Config
) -> pa.Table:
    """Return columns of a chunk's works, followed by the part number `melody_part`.

    Args:
        corpus: The corpus.
        chunk_index: The chunk to read.
        columns: The columns to return. `tonic`, `mode` and `key_source` reflect `config.key`.
        config: Options, of which `key`, `part` and `melody` are used if it has them. `key` and
            `part` take precedence over the metadata.

    Returns:
        A table whose `melody_part` is null where the user chose no part, and
        `overrides.NO_MATCHING_PART` where the work has no such part.
    """
    rule = getattr(config, "melody", None) or "auto"
    works = corpus.read_table(
        "works", chunk_index, [*dict.fromkeys([*columns, *_REQUIRED_COLUMNS])]
    )
    queries = _get_part_queries(corpus, chunk_index, works, config) if rule != "parts" else []
    if any(queries):
        parts = corpus.read_table("parts", chunk_index, ["work_id", "part", "name"])
        part_numbers = overrides.find_part_numbers(works["work_id"].to_pylist(), queries, parts)
    else:
        part_numbers = pa.nulls(len(works), pa.int16())
    works = works.append_column("melody_part", part_numbers)
    if key_option := getattr(config, "key", None):
        key = key_names.parse_key(key_option)
        if key.tonic == key_names.FINAL:
            tonics = _find_finals(corpus, chunk_index, works, "auto" if rule == "parts" else rule)
        else:
            tonics = pa.repeat(key.tonic, len(works))
        works = overrides.override_keys(works, tonics, pa.repeat(key.mode, len(works)))
    return works.select([*columns, "melody_part"])


def _get_part_queries(
    corpus: Corpus, chunk_index: int, works: pa.Table, config: Config
) -> list[str | None]:
    if part := getattr(config, "part", None):
        return [part] * len(works)
    if "melody_part" not in corpus.read_schema("works").names:
        return []
    column = corpus.read_table("works", chunk_index, ["melody_part"])["melody_part"]
    return column.cast(pa.string()).to_pylist()


def _find_finals(corpus: Corpus, chunk_index: int, works: pa.Table, rule: str) -> pa.Array:
    """Return the name of the last melody note of each of `works`, or null if it has none."""
    columns = [*melody_selection.get_required_columns(rule), "pitch", "midi"]
    events = corpus.read_events(chunk_index, columns, works)
    rows = melody_selection.select_melody_rows(works, events, rule)[::-1]
    last_notes = events.take(rows[find_run_starts(events["work_id"].to_numpy()[rows])])
    names = map(
        _format_final, last_notes["pitch"].to_pylist(), last_notes["midi"].to_pylist(), strict=True
    )
    return pa.array(names, pa.string()).take(pc.index_in(works["work_id"], last_notes["work_id"]))


def _format_final(pitch_name: str | None, midi: int) -> str | None:
    """Return the name of a note without its octave, respelled if it has over one accidental."""
    if pitch_name is None:
        return None
    letter = key_names.parse_tonic(pitch_name[0])
    alter = (midi - pitch.get_pitch_class(letter) + 6) % 12 - 6
    return pitch.format_tonic(letter + 7 * alter if abs(alter) <= 1 else (7 * midi + 5) % 12 - 5)
