"""The engine's Spark session, and the SQL in `--where` and `--by`."""

import shlex
import subprocess
import sys

import psutil
import pytest

from corpus_factories import make_abc_tune, read_csv_rows, write_files
from notegram.cli import main
from notegram.stages.selection import select_works

TWO_ENGINES_THEN_OWN_SESSION = """
from pyspark.sql import SparkSession
from notegram import config
from notegram.commands import entropy, ingest
from notegram.session import Engine

for count in (1, 2):
    with Engine() as engine:
        assert engine.spark.range(count).count() == count

spark = SparkSession.builder.master("local[1]").config("spark.sql.shuffle.partitions", 7)
spark = spark.config("spark.sql.adaptive.enabled", True).getOrCreate()
settings = spark.conf.getAll
with Engine() as engine:
    corpus = ingest.ingest(engine, ["in"], "corpus")
    options = config.Entropy(where="true", by="composer", distinct=True, max_order=1)
    assert entropy.run(engine, corpus, "out", options)["executor"]["name"] == "spark"
assert spark.conf.getAll == settings
assert spark.range(3).count() == 3
"""


@pytest.fixture(autouse=True)
def working_directory(spark_engine, tmp_path, monkeypatch):
    assert spark_engine.spark  # so that `main` uses this session
    tunes = {f"in/{name}.abc": make_abc_tune(1, composer=name) for name in ("a", "b")}
    monkeypatch.chdir(write_files(tmp_path, tunes))


def test_engines_run_in_sequence_and_leave_existing_session_unchanged():
    subprocess.run([sys.executable, "-c", TWO_ENGINES_THEN_OWN_SESSION], check=True)


def test_spark_listens_on_loopback_only(spark_engine):
    spark_engine.spark.range(1).mapInArrow(lambda batches: batches, "id long").collect()
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    sockets = [socket for process in processes for socket in process.net_connections()]
    addresses = {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN}
    assert addresses
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--where 'yaer < 3'", "did you mean year"),
        ("--where year", "not a boolean condition"),
        ("--where 'year <'", "--where 'year <'"),
        ("--by 'max(year)'", "--by 'max(year)'"),
        ("--where 'year < 3'", "no work is left"),
        ("--where 'cast(title as int) = 3'", "Tune"),
    ],
)
def test_invalid_sql_prints_one_line(capsys, options, message):
    assert main(shlex.split(f"zipf in --out out {options}")) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


def test_sql_reads_metadata_columns_named_like_result_columns(tmp_path):
    metadata = "path,group,left_out,subset:all\na.abc,1.5,x,true\nb.abc,2,y,false\n"
    write_files(tmp_path, {"metadata.csv": metadata})
    options = "--metadata metadata.csv --by group --where 'not `subset:all` and left_out > \"x\"'"
    assert main(shlex.split(f"entropy in --out out --max-order 1 {options}")) == 0
    assert {row["group"] for row in read_csv_rows(tmp_path / "out/entropy.csv")} == {"2.0"}


def test_select_works_adds_group_and_exclusion_reason_to_dataframe(spark_engine, tmp_path):
    assert main(["ingest", "in", "--out", "corpus"]) == 0
    works = spark_engine.spark.read.parquet(str(tmp_path / "corpus/works"))
    selected = select_works(works, by="upper(kind)", distinct=True)
    assert selected.columns == [*works.columns, "group", "left_out"]
    assert sorted(selected.select("source", "group", "left_out").collect()) == [
        ("a.abc", "SCORE", None),
        ("b.abc", "SCORE", "the same notes as another work (--distinct)"),
    ]
