"""Large synthetic corpora, varied from real scores. They serve for timing, not as music."""

import io
import math
import random
import re
import tarfile
import zipfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bench.timing import get_data_directory, load_european_tunes, select_held_out
from notegram import digests
from notegram.corpus import schemas
from notegram.corpus.manifest import MANIFEST, Chunk, Corpus
from notegram.ingest.tabulation import tabulate_pieces
from notegram.storage import filesystem, parquet

COMPOSERS = 100
_MEAN_NOTES, _SPREAD = 420, 0.9  # a log-normal: mostly short scores, and a few long ones
_SCORES_PER_SYMPHONY = 5000
_VARIED = 0.05
_TUNES_PER_CHUNK = 2500
_CONTAINER = '<container><rootfiles><rootfile full-path="score.xml"/></rootfiles></container>'


class _Model(NamedTuple):
    """A real MusicXML score, in pieces."""

    head: bytes
    parts: list[tuple[bytes, list[bytes]]]
    notes_per_bar: float


@cache
def _model(path: Path) -> _Model:
    with zipfile.ZipFile(path) as archive:
        xml = archive.read(max(archive.infolist(), key=lambda member: member.file_size))
    head, *rest = re.split(rb"(<part id=[^>]*>)", xml)
    bars = [re.findall(rb"<measure .*?</measure>", part, re.DOTALL) for part in rest[1::2]]
    parts = list(zip(rest[::2], bars, strict=True))
    return _Model(head, parts, xml.count(b"<pitch>") / len(bars[0]))


@cache
def _paths(folder: str) -> list[Path]:
    return select_held_out((get_data_directory() / folder).rglob("*.mxl"))


def score(number: int) -> bytes:
    """Return an .mxl file: a song's first bar and a run of its others, some pitches changed."""
    rng = random.Random(number)
    if number % _SCORES_PER_SYMPHONY == _SCORES_PER_SYMPHONY // 2:
        model = _model(rng.choice(_paths("beethoven/symphonies")))
        first, length = 0, len(model.parts[0][1]) - 1
    else:
        model = _model(rng.choice(_paths("lieder")))
        notes = rng.lognormvariate(math.log(_MEAN_NOTES) - _SPREAD**2 / 2, _SPREAD)
        first, length = rng.randrange(len(model.parts[0][1])), int(notes / model.notes_per_bar)
    xml = bytearray(model.head)
    for tag, bars in model.parts:
        run = islice(cycle(bars[1:]), first, first + max(length, 6))
        xml += b"".join([tag, bars[0], *run, b"</part>"])
    xml += b"</score-partwise>"
    for _ in range(12 + int(length * model.notes_per_bar * _VARIED)):
        if (at := xml.find(b"<step>", rng.randrange(len(model.head), len(xml)))) > 0:
            xml[at + len(b"<step>")] = rng.choice(b"ABCDEFG")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("META-INF/container.xml", _CONTAINER)
        archive.writestr("score.xml", xml)
    return buffer.getvalue()


def scores(count: int) -> Iterator[tuple[str, bytes]]:
    """Yield files that are named as in PDMX."""
    with ProcessPoolExecutor() as pool:
        for number, data in enumerate(pool.map(score, range(count), chunksize=200)):
            yield f"mxl/{number % 18}/{number % 57}/{digests.hash_values(number)}.mxl", data


def write_archive(path: Path, count: int) -> Path:
    # The members are zip files, which gzip cannot shrink.
    with tarfile.open(path, "w:gz", compresslevel=0) as archive:
        for name, data in scores(count):
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return path


def write_melodies(folder: Path, notes: int) -> Corpus:
    """Store a corpus of Essen's major-key tunes over and over, with some `midi` values changed."""
    rng, chunks = np.random.default_rng(0), list[Chunk]()
    for works, events in cycle(_tune_chunks()):
        if sum(chunk.notes for chunk in chunks) >= notes:
            break
        ids = rng.integers(2**62, size=len(works))
        works = _with(works, work_id=ids, fingerprint=ids, work=np.arange(len(works)) + 1)
        works = _with(works, composer=ids % COMPOSERS, source=[f"{len(chunks):05}.abc"] * len(ids))
        moves = rng.integers(-2, 3, len(events)) * (rng.random(len(events)) < _VARIED)
        events = _with(events, midi=events["midi"].to_numpy() + moves)
        events = _with(events, work_id=np.repeat(ids, works["written_notes"]))
        size = int(works["notes"].to_numpy().sum())
        chunks.append(Chunk(f"{len(chunks):05}", {"ok": 1}, len(works), size, 0, len(events), 0))
        source = {"source": works["source"][0].as_py(), "status": "ok", "works": len(works)}
        sources = pa.Table.from_pylist([source], schemas.SOURCES)
        for name, table in {"sources": sources, "works": works, "events": events}.items():
            parquet.write_table(f"{folder}/{chunks[-1].path(name)}", table)
    corpus = Corpus(str(folder), chunks)
    filesystem.write_json(f"{folder}/{MANIFEST}", corpus.manifest())
    return corpus


@cache
def _tune_chunks() -> list[tuple[pa.Table, pa.Table]]:
    pieces = load_european_tunes()
    modes = tabulate_pieces(pieces, range(len(pieces)))[0]["mode"].to_pylist()
    major = [piece for piece, mode in zip(pieces, modes, strict=True) if mode == "major"]
    chunks = []
    for begin in range(0, len(major), _TUNES_PER_CHUNK):
        some = major[begin : begin + _TUNES_PER_CHUNK]
        works, events = tabulate_pieces(some, range(len(some)))
        chunks.append(
            (
                pa.concat_tables([schemas.WORKS.empty_table(), works], promote_options="default"),
                events,
            )
        )
    return chunks


def _with(table: pa.Table, **columns: object) -> pa.Table:
    for name, values in columns.items():
        field = table.schema.field(name)
        column = pa.array(values).cast(field.type)
        table = table.set_column(table.schema.get_field_index(name), field, column)
    return table
