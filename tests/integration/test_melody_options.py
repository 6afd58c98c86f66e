"""`--key`, `--part`, their metadata columns and the melody summary, through `notegram entropy`."""

import pyarrow.parquet as pq
import pytest

from corpus_factories import write_files
from notegram import config
from notegram.commands import entropy
from notegram.commands.ingest import ingest
from notegram.errors import NotegramError
from notegram.ingest.tabulation import tabulate_pieces
from notegram.music.score import DeclaredKey, Text
from notegram.music.upgrade import upgrade_events
from notegram.report.melody import build_melody_section
from notegram.report.result_reader import StoredResult
from score_factories import make_melody, make_score

DUET = 'X:1\nL:1/4\nK:C\nV:1 name="Cello"\nC,G,C,G,|\nV:2 name="Flute <1>"\ncde_B|\n'
TUNE = "X:1\nL:1/4\nK:D\nDFAE|\n"


@pytest.fixture
def run_entropy(engine, tmp_path):
    """Return a function that analyses `DUET` and `TUNE`, with optional metadata."""

    def run_analysis(metadata=None, **options):
        sources = [str(write_files(tmp_path / "in", {"duet.abc": DUET, "tune.abc": TUNE}))]
        if metadata:
            (tmp_path / "metadata.csv").write_text(metadata, encoding="utf-8")
        ingest_config = config.IngestConfig(metadata=metadata and str(tmp_path / "metadata.csv"))
        corpus = ingest(engine, sources, str(tmp_path / "corpus"), ingest_config)
        record = entropy.run(engine, corpus, str(tmp_path), config.Entropy(max_order=1, **options))
        return StoredResult(str(tmp_path), record)

    return run_analysis


def read_symbols(result):
    rows = pq.read_table(f"{result.directory}/counts", filters=[("order", "=", 0)]).to_pylist()
    return sorted(row["target"] for row in rows for _ in range(row["count"]))


def read_keys(result):
    works = pq.read_table(f"{result.directory}/entropy_works").sort_by("source").to_pylist()
    return [f"{work['tonic']} {work['mode']} {work['key_source']}" for work in works]


@pytest.mark.parametrize(
    ("options", "duet_symbols"),
    [
        ({}, [72, 74, 76, 70]),
        ({"melody": "lead"}, [48, 55, 48, 55]),
        ({"part": "1"}, [48, 55, 48, 55]),
        ({"metadata": "path,melody_part\nduet.abc,cello\n"}, [48, 55, 48, 55]),
    ],
)
def test_melody_options_select_part(run_entropy, options, duet_symbols):
    assert read_symbols(run_entropy(**options)) == sorted([*duet_symbols, 60, 64, 67, 62])


def test_part_option_excludes_works_without_that_part(run_entropy):
    result = run_entropy(part="flute", metadata="path,melody_part\nduet.abc,cello\n")
    assert read_symbols(result) == [70, 72, 74, 76]
    (reason,) = result.record["works_left_out"]
    assert "--part" in reason
    with pytest.raises(NotegramError, match="no part matches"):
        run_entropy(part="tuba", metadata="path,melody_part\nduet.abc,cello\n")


def test_key_option_takes_precedence_over_metadata_and_file(run_entropy):
    metadata = "path,tonic,mode\ntune.abc,B♭,major\n"
    result = run_entropy(metadata)
    assert read_keys(result) == ["C major checked", "B- major user"]
    assert read_symbols(result) == sorted([72, 74, 76, 70, 52, 56, 59, 54])
    result = run_entropy(metadata, key="C#:minor")
    assert read_keys(result) == ["C# minor user"] * 2
    assert read_symbols(result) == sorted([71, 73, 75, 69, 61, 65, 68, 63])


def test_key_final_takes_last_melody_note_as_tonic(run_entropy):
    result = run_entropy(key="final")
    assert read_keys(result) == ["B- major user", "E dorian user"]
    assert read_symbols(result) == sorted([62, 64, 66, 60, 58, 62, 65, 60])


def test_melody_section_lists_parts_of_polyphonic_works_only(run_entropy):
    _, table, figure = build_melody_section(run_entropy()).blocks
    assert [row[:2] for row in table.rows] == [("Flute <1>", "4")]
    assert figure.png.startswith(b"\x89PNG")


def test_upgrade_events_reproduces_columns_of_current_format():
    bass, tune = "E3 B2 E3 B2 " * 5 + "E3", "E4 F#4 G4 B4 " * 5 + "E4"
    pieces = [
        make_score(make_melody(bass) + make_melody(tune, 2), keys=[DeclaredKey(0, 1)]),
        Text(words=["a"]),
        make_score(make_melody(tune) + make_melody(bass, 2), lyric_counts={2: 21}),
        make_score([]),
        make_score(
            make_melody(tune) + make_melody(bass, 2), keys=[DeclaredKey(0, 1, "major", True)]
        ),
        make_score(make_melody(tune), keys=[DeclaredKey(0, 4, "major", True)]),
    ]
    works, expected = tabulate_pieces(pieces, range(len(pieces)))
    stored = expected.drop_columns(["melody", "causal_tonic"]).rename_columns({"lead": "melody"})
    assert upgrade_events(works, stored).select(expected.column_names) == expected
