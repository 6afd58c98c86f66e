"""The command line without Spark."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from itertools import permutations

import pytest

import notegram
from corpus_factories import make_abc_tune, read_csv_rows, write_files
from notegram.cli import main
from report_parsing import read_findings
from servers import wait_until

NOTEGRAM = [sys.executable, "-m", "notegram"]
WITHOUT_JAVA = {"PATH": "", "JAVA_HOME": ""}
STUDY = """
[[corpus]]
name = "a"
sources = ["in/a.abc"]
surprisal = { max_order = 2 }
[[corpus]]
name = "b"
sources = ["in/b.abc"]
surprisal = { train = ["in/a.abc"] }
"""


def run_process(command_line, **environment):
    command = [*NOTEGRAM, *shlex.split(command_line)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def run_main(command_line):
    return main(shlex.split(command_line))


def read_files(directory):
    paths = (path for path in directory.rglob("*") if "_notegram" not in path.parts)
    return {path: path.read_bytes() for path in paths if path.is_file()}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tunes = {"in/a.abc": make_abc_tune(1), "in/b.abc": make_abc_tune(2)}
    return write_files(tmp_path, tunes | {"study.toml": STUDY})


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("entropy nowhere --out out", "nowhere"),
        ("entropy in --out out --by compser", "did you mean composer"),
        ("entropy in --out in/a.abc", "in/a.abc"),
        ("entropy in --out out --max-order 0", "--max-order"),
        ("entropy in --out out --viewpoint pich", "'pich'"),
        ("entropy in --out out --mode minor", "no work is left"),
        ("entropy in --out out --encoding klingon", "--encoding"),
        ("surprisal in --out out --train nowhere", "nowhere"),
        ("surprisal in --out out --train-where true", "requires --train"),
        ("surprisal in --out out --train in --folds 3", "cannot be combined"),
        ("status in", "manifest.json"),
        ("report in", "no results"),
        ("run nowhere.toml --out out", "cannot open"),
        ("notes nowhere.abc", "nowhere.abc"),
    ],
)
def test_user_error_prints_one_line(capsys, command_line, message):
    assert run_main(command_line) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize("command", ["entropy", "zipf", "surprisal"])
def test_analysis_of_small_directory_runs_without_java(tmp_path, command):
    process = run_process(f"{command} in --out out", **WITHOUT_JAVA)
    assert (process.returncode, process.stderr) == (0, "")
    assert json.loads((tmp_path / "out/run.json").read_text())["executor"]["name"] == "in-process"
    assert (tmp_path / "out/report.html").exists()


def test_find_in_directory_runs_without_java_and_takes_negative_intervals(tmp_path):
    write_files(tmp_path, {"scale/a.abc": "X:1\nL:1/4\nK:C\nEDCG|AGF2|]\n"})
    process = run_process("find scale -2,-2", **WITHOUT_JAVA)
    assert [line.split(",")[-1] for line in process.stdout.splitlines()] == [
        "found",
        '"E4 D4 C4"',
        '"A4 G4 F4"',
    ]
    assert [path.name for path in (tmp_path / "scale").iterdir()] == ["a.abc"]


def test_sql_without_java_prints_reason_in_one_line():
    process = run_process("entropy in --out out --where 'year < 1900'", **WITHOUT_JAVA)
    [line] = process.stderr.splitlines()
    assert process.returncode == 1
    assert "--where is evaluated by Spark SQL" in line and "Java 17" in line


def test_notes_prints_utf8_in_any_locale(tmp_path):
    (tmp_path / "a.txt").write_text("Größe λόγος", encoding="utf-8")
    assert "λόγος" in run_process("notes a.txt", PYTHONIOENCODING="ascii").stdout


def test_ingest_names_failed_file_and_reports_removed_works(tmp_path, capsys):
    write_files(tmp_path, {"in/c.mxl": "no zip"})
    assert run_main("ingest in --out out") == 0
    assert "Failed: c.mxl" in capsys.readouterr().out
    (tmp_path / "in/b.abc").unlink()
    assert run_main("ingest in --out out") == 0
    assert "It had 2 works before" in capsys.readouterr().out


def test_edited_figure_is_refused_before_any_file_changes(tmp_path, capsys):
    assert run_main("surprisal in --out out") == 0
    (tmp_path / "out/figures/melody-1-notes.pdf").write_text("edited")
    write_files(tmp_path, {"in/c.abc": make_abc_tune(3)})
    expected = read_files(tmp_path / "out")
    assert run_main("surprisal in --out out --max-order 2") == 1
    assert "melody-1-notes.pdf" in capsys.readouterr().err
    assert read_files(tmp_path / "out") == expected


def test_study_with_only_keeps_other_corpora(tmp_path):
    assert run_main("run study.toml --out out") == 0
    (tmp_path / "out/a/figures/melody-1-notes.pdf").write_text("edited")
    expected = read_files(tmp_path / "out/a")
    assert run_main("run study.toml --out out --only b") == 0
    corpora = json.loads((tmp_path / "out/run.json").read_text())["corpora"]
    assert [corpus["name"] for corpus in corpora] == ["a", "b"]
    assert read_files(tmp_path / "out/a") == expected
    assert "a: Surprisal" in read_findings(tmp_path / "out")
    assert [row["source"] for row in read_csv_rows(tmp_path / "out/b/surprisal.csv")] == ["b.abc"]


@pytest.mark.parametrize("command_lines", list(permutations(["run study.toml", "surprisal in"])))
def test_study_and_analysis_refuse_each_others_directory(tmp_path, capsys, command_lines):
    assert run_main(f"{command_lines[0]} --out out") == 0
    expected = read_files(tmp_path / "out")
    assert run_main(f"{command_lines[1]} --out out") == 1
    assert "choose another --out" in capsys.readouterr().err
    assert read_files(tmp_path / "out") == expected


@pytest.mark.parametrize(
    "changed_file",
    [{"in/a.abc": make_abc_tune(7)}, {"regions.csv": "path,region\na.abc,south\nb.abc,north\n"}],
)
def test_report_says_when_corpus_changed_after_analysis(tmp_path, changed_file):
    write_files(tmp_path, {"regions.csv": "path,region\na.abc,north\nb.abc,south\n"})
    ingest_command = "ingest in --out corpus --metadata regions.csv"
    assert run_main(ingest_command) == run_main("surprisal corpus --out out") == 0
    os.utime(tmp_path / "in/a.abc")
    assert run_main(ingest_command) == run_main("report out") == 0
    assert "changed after" not in read_findings(tmp_path / "out")
    write_files(tmp_path, changed_file)
    assert run_main(ingest_command) == run_main("report out") == 0
    assert "The corpus changed after this analysis ran" in read_findings(tmp_path / "out")


def test_commands_run_when_no_cache_directory_is_writable(tmp_path):
    # Regular files in place of the directories make them unwritable even for root.
    package = tmp_path / "site/notegram"
    shutil.copytree(notegram.__path__[0], package, ignore=shutil.ignore_patterns("__pycache__"))
    for directory in [package, *filter(os.path.isdir, package.rglob("*"))]:
        (directory / "__pycache__").touch()
    home = str(tmp_path / "study.toml")
    caches = ["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "NUMBA_CACHE_DIR", "MPLCONFIGDIR"]
    environment = dict.fromkeys(caches, home) | {"PYTHONPATH": str(package.parent)}
    assert run_main("surprisal in --out out") == 0
    for command_line in ("ingest in --out corpus", "report out"):
        process = run_process(command_line, **environment)
        assert (process.returncode, process.stderr) == (0, "")


@pytest.mark.parametrize("options", [[], ["--master", "local[1]"]])
def test_interrupt_prints_one_line(tmp_path, options):
    if options and not shutil.which("java"):
        pytest.skip("needs Java")
    write_files(tmp_path, {f"in/{number}.abc": make_abc_tune(number, 400) for number in range(50)})
    command = [*NOTEGRAM, "entropy", "in", "--out", "out", "--runs", "1000", "--max-order", "32"]
    process = subprocess.Popen(
        [*command, *options],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A background job ignores SIGINT, and its children would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(lambda: any(tmp_path.glob("out/_notegram/**/entropy_works/*.parquet")), process)
    os.killpg(process.pid, signal.SIGINT)  # a terminal signals the whole process group
    assert process.communicate()[1] == "notegram: interrupted; run the same command to resume\n"
    assert process.returncode == 130


@pytest.mark.parametrize(
    ("command_line", "unused_packages"),
    [
        ("--help", {"numpy", "pydantic"}),
        ("notes in/a.abc", {"numba", "pandas", "pydantic", "matplotlib"}),
        ("find in C4 E4", {"matplotlib", "pyspark"}),
        ("entropy in --out out", {"pyspark"}),
    ],
)
def test_command_does_not_import_unused_packages(command_line, unused_packages):
    process = run_process(command_line, PYTHONPROFILEIMPORTTIME="1")
    modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert process.returncode == 0 and "notegram.cli" in modules
    assert not modules & unused_packages


def test_ingest_summary_counts_tokens_apart_from_notes(working_directory, capsys):
    write_files(working_directory, {"chords.txt": "I IV V7 I\ni V i\n"})
    assert run_main("ingest chords.txt --format tokens --out corpus") == 0
    assert "2 works with 7 tokens," in capsys.readouterr().out
