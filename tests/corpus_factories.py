"""Factories for small synthetic sources, and readers for what notegram writes."""

import csv
import io
import random
import tarfile
import zipfile

import pyarrow.parquet as pq

SCALE = dict(
    zip(
        ["G,", "A,", "B,", "C", "D", "E", "F", "G", "A", "B", "c", "d", "e"],
        [55, 57, 59, 60, 62, 64, 65, 67, 69, 71, 72, 74, 76],
        strict=True,
    )
)


def make_random_walk(seed, length=40):
    """Return the ABC notes of a tune that opens on a C major triad."""
    rng, names, index = random.Random(seed), list(SCALE), 7
    notes = ["C", "E", "G"]
    while len(notes) < length - 2:
        index = min(max(index + rng.choice([-3, -2, -1, -1, 0, 1, 1, 2, 4]), 0), len(names) - 1)
        notes.append(names[index])
    return [*notes, "E", "C"]


def make_midi_pitches(seed, length=40):
    return [SCALE[name] for name in make_random_walk(seed, length)]


def make_abc_tune(seed, length=40, composer="Trad.", key="C"):
    rng = random.Random(-seed)
    notes = [name + rng.choice(["", "", "2"]) for name in make_random_walk(seed, length)]
    return f"X:1\nT:Tune {seed}\nC:{composer}\nM:none\nL:1/8\nK:{key}\n{' '.join(notes)}|]\n"


def write_files(directory, files):
    """Write `files`, a dictionary from relative path to text or bytes, and return `directory`."""
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return directory


def make_tar_archive(files, mode="w:gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def make_zip_archive(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def make_musicxml(midi_pitches):
    """Return a MusicXML melody of quarter notes on white keys."""
    notes = "".join(
        f"<note><pitch><step>{'C D EF G A B'[midi % 12]}</step><octave>{midi // 12 - 1}</octave>"
        "</pitch><duration>1</duration></note>"
        for midi in midi_pitches
    )
    return (
        '<score-partwise><part-list><score-part id="P1"/></part-list><part id="P1"><measure>'
        f"<attributes><divisions>1</divisions></attributes>{notes}</measure></part></score-partwise>"
    )


def make_midi_file(midi_pitches):
    """Return a format 0 MIDI melody of quarter notes."""
    track = b"".join(bytes([0, 0x90, midi, 64, 96, 0x80, midi, 0]) for midi in midi_pitches)
    track += b"\0\xff\x2f\0"
    return b"MThd\0\0\0\6\0\0\0\1\0\x60MTrk" + len(track).to_bytes(4) + track


def make_chunk_sized_tunes(count):
    """Return `count` tunes, each padded with comments to fill one chunk."""
    padding = ("% " + "padding " * 1000 + "\n") * 250
    return {f"{seed:02}.abc": make_abc_tune(seed, 200) + padding for seed in range(count)}


def read_csv_rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_corpus_table(corpus, name):
    """Read every file in the table's directory, ignoring the manifest, as other tools do."""
    keys = {"sources": ["source"], "works": ["source", "work"], "events": ["work_id", "note"]}
    return pq.read_table(corpus / name).sort_by([(key, "ascending") for key in keys[name]])


def read_corpus_tables(corpus):
    return [read_corpus_table(corpus, name) for name in ("sources", "works", "events")]


def read_published_files(directory):
    """Return the content of each file outside notegram's state directories, by relative path."""
    paths = (path for path in directory.rglob("*") if "_notegram" not in path.parts)
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths if path.is_file()}


def read_csv_results(directory):
    return {path.name: path.read_text() for path in sorted(directory.glob("*.csv"))}
