"""conf/studies/pdmx.toml, on a small archive and CSV with the layout of PDMX."""

from pathlib import Path

from corpus_factories import (
    make_midi_pitches,
    make_musicxml,
    make_tar_archive,
    make_zip_archive,
    read_corpus_table,
    read_csv_rows,
    write_files,
)
from notegram.cli import main

STUDY_PATH = Path(__file__).parents[2] / "conf/studies/pdmx.toml"
CONTAINER = '<container><rootfiles><rootfile full-path="score.xml"/></rootfiles></container>'


def test_pdmx_study_reports_both_benefits_by_genre(tmp_path):
    uploads = [(make_midi_pitches(seed), "classical", "Ann") for seed in range(50)]
    uploads += [(make_midi_pitches(seed), "folk", "NA") for seed in range(50, 100)]
    uploads += [(make_midi_pitches(100), "jazz", "Bea")]
    uploads += [([pitch + 12 for pitch in make_midi_pitches(0)[:-2]], "classical", "Ann")]
    members, rows = {}, ["path,mxl,title,composer_name,genres,n_notes,subset:deduplicated"]
    for index, (pitches, genre, composer) in enumerate(uploads):
        stem = f"1/{index % 3}/Qm{index}"
        score = {"META-INF/container.xml": CONTAINER, "score.xml": make_musicxml(pitches)}
        members[f"mxl/{stem}.mxl"] = make_zip_archive(score)
        rows.append(f"./data/{stem}.json,./mxl/{stem}.mxl,Tune {index},{composer},{genre},40,True")
    files = {"mxl.tar.gz": make_tar_archive(members), "PDMX.csv": "\n".join(rows)}
    write_files(tmp_path, files | {"pdmx.toml": STUDY_PATH.read_text()})

    assert main(["run", str(tmp_path / "pdmx.toml"), "--out", str(tmp_path / "out")]) == 0

    works = read_corpus_table(tmp_path / "out/pdmx/corpus", "works").to_pylist()
    assert {(work["genres"], work["composer"]) for work in works} == {
        ("classical", "Ann"),
        ("folk", None),
        ("jazz", "Bea"),
    }
    assert all(work["composer_name"] == work["composer"] for work in works)
    results = {
        (row["group"], int(row["order"])): row
        for row in read_csv_rows(tmp_path / "out/pdmx/entropy.csv")
    }
    assert {genre for genre, _ in results} == {"classical", "folk"}
    # At order 0, the cross-work measure has one token per group of near-duplicates.
    classical = results["classical", 0]
    assert int(classical["cross_work_tokens"]) == int(classical["works"]) - 1
    for genre in ("classical", "folk"):
        assert results[genre, 1]["benefit_pct"]
        assert results[genre, 1]["cross_work_benefit_pct"]
