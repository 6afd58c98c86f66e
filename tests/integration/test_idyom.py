"""`--model idyom` against the output of IDyOM 1.8 (github.com/mtpearce/idyom, commit 3da4b99)."""

from itertools import groupby

import numpy as np
import pytest

from corpus_factories import read_csv_rows, write_files
from notegram import config
from notegram.commands import surprisal
from notegram.commands.ingest import ingest

VIEWPOINTS = {
    "cpitch": "pitch",
    "cpitch-class": "pitch_class",
    "cpint": "interval",
    "contour": "contour",
    "cpintfref": "scale_degree",
    "cpintfip": "interval_from_first",
    "fib": "downbeat",
    "dur": "duration",
    "dur-ratio": "duration_ratio",
}
NOTE_NAMES = ["c", "c#", "d", "e-", "e", "f", "f#", "g", "a-", "a", "b-", "b"]


@pytest.fixture(scope="module")
def directory(data):
    if not (data.parent / "idyom").is_dir():
        pytest.skip("needs IDyOM's output in `idyom`, beside NOTEGRAM_DATA")
    return data.parent / "idyom"


def format_kern(rows):
    """Return one melody as kern. Times in `rows` are 96ths of a whole note."""
    bar_length, mode = int(rows[0]["barlength"]), int(rows[0]["mode"])
    tonic = NOTE_NAMES[(7 * int(rows[0]["keysig"]) + mode) % 12]
    lines = ["**kern", f"*M{bar_length // 24}/4", f"*{tonic if mode else tonic.upper()}:", "=1"]
    for row in rows:
        octave, pitch_class = divmod(int(row["cpitch"]) - 60, 12)
        letter, *accidental = NOTE_NAMES[pitch_class]
        letters = letter * (octave + 1) if octave >= 0 else letter.upper() * -octave
        lines.append(f"96%{row['dur']}{letters}{''.join(accidental)}")
        bar_count, remainder = divmod(int(row["onset"]) + int(row["dur"]), bar_length)
        lines += [] if remainder else [f"={bar_count + 1}"]
    return "\n".join([*lines, "*-", ""])


def convert_options(row):
    """Return the options of `notegram surprisal` for one row of IDyOM's settings."""
    sources = (map(VIEWPOINTS.get, source.split("*")) for source in row["sources"].split())
    options = row | {"model": "idyom", "stores": row["models"]}
    options["viewpoint"] = ",".join(map("+".join, sources))
    for name in ("update_exclusion", "exclusion"):
        flags = row[f"ltm_{name}"] + row[f"stm_{name}"]
        options[name] = {"00": "none", "10": "ltm", "01": "stm", "11": "both"}[flags]
    return options


def test_surprisal_matches_idyom_in_every_supported_setting(engine, directory, tmp_path):
    melodies = groupby(
        read_csv_rows(directory / "melodies.csv"), lambda r: (r["role"], r["melody"])
    )
    files = {f"{role}/{int(name):02}.krn": format_kern([*rows]) for (role, name), rows in melodies}
    write_files(tmp_path, files)
    training, scored = (
        ingest(engine, [str(tmp_path / role)], str(tmp_path / f"{role}-corpus"))
        for role in ("train", "test")
    )
    expected_rows = {name: read_csv_rows(directory / f"{name}.csv") for name in ("ppm", "systems")}
    settings = [
        row
        for row in read_csv_rows(directory / "settings.csv")
        if row["ltm_mixtures"] == row["stm_mixtures"] == "1" and "thr" not in row["sources"]
    ]
    assert len(settings) == 89
    for row in settings:
        options = config.Surprisal.from_options(convert_options(row) | {"train": [training.uri]})
        surprisal.run(engine, scored, str(tmp_path / "out"), options)
        notes = read_csv_rows(tmp_path / "out/surprisal_notes.csv")
        for name in ("ic", "entropy"):
            expected = [float(note[f"{row['id']}_{name}"]) for note in expected_rows[row["file"]]]
            actual = [float(note[name]) for note in notes]
            np.testing.assert_allclose(actual, expected, atol=0.01, err_msg=row["id"])
