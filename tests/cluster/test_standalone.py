"""A standalone Spark master and two workers that have no Python, with all data on S3."""

import json
import subprocess
from contextlib import ExitStack
from pathlib import Path

import corpus_factories
from notegram.cli import main
from notegram.commands.registry import ANALYSES
from servers import find_free_port, is_listening, kill_process_tree, start_process, wait_until
from spark_deployment import PROJECT_DIRECTORY, build_archive, create_node_environment

DEPLOY_PACKAGE = "org.apache.spark.deploy"
STUDY_FILE = """
[[corpus]]
name = "tunes"
sources = ["100% synthetic.tar.gz"]
metadata = "genres.csv"
entropy = {by = "genre"}
zipf = {}
surprisal = {folds = 2}
"""
PRINT_LOADED_FILES = """
import json, sys
import bz2, ctypes, lzma, sqlite3, ssl, notegram.commands.study
mapped_files = {line.split(maxsplit=5)[-1].strip() for line in open("/proc/self/maps")}
print(json.dumps([*sys.path[1:], *(name for name in mapped_files if name.startswith("/"))]))
"""


def make_study_files():
    tunes = corpus_factories.make_chunk_sized_tunes(8)
    rows = (f"{name},genre {index % 2}\n" for index, name in enumerate(tunes))
    return {
        "study.toml": STUDY_FILE,
        "100% synthetic.tar.gz": corpus_factories.make_tar_archive(tunes),
        "genres.csv": "path,genre\n" + "".join(rows),
    }


def read_results(directory):
    corpus_tables = corpus_factories.read_corpus_tables(directory / "corpus")
    return corpus_factories.read_csv_results(directory), corpus_tables


def test_submitted_study_equals_local_results_when_worker_dies(s3_server, tmp_path):
    files = make_study_files()
    s3_server.upload_files(files)
    local_directory = corpus_factories.write_files(tmp_path / "local", files)
    # Before the build, so that the archive has the compiled kernels.
    assert main(["run", f"{local_directory}/study.toml", "--out", f"{local_directory}/out"]) == 0
    build_archive()

    environment = create_node_environment(tmp_path)
    environment |= {k: v for k, v in s3_server.environment.items() if k.startswith("AWS_")}
    environment["SPARK_MASTER_OPTS"] = "-Dspark.master.rest.enabled=false"
    spark_home, port, log = Path(environment["SPARK_HOME"]), find_free_port(), tmp_path / "log"
    master_url = f"spark://127.0.0.1:{port}"

    with ExitStack() as stack:

        def start_spark_program(program, *arguments):
            command = spark_home / "bin" / program, *arguments
            process = start_process(*command, log=log, env=environment, cwd=PROJECT_DIRECTORY)
            return stack.enter_context(process)

        host_options = ["--host", "127.0.0.1", "--webui-port", "0"]
        master = start_spark_program(
            "spark-class", f"{DEPLOY_PACKAGE}.master.Master", "--port", port, *host_options
        )
        wait_until(lambda: is_listening(port), master)
        worker_arguments = [f"{DEPLOY_PACKAGE}.worker.Worker", master_url, *host_options]
        worker_arguments += ["--cores", 1, "--memory", "1g"]
        workers = [
            start_spark_program("spark-class", *worker_arguments, "--work-dir", spark_home / name)
            for name in "ab"
        ]

        job = start_spark_program(
            "spark-submit",
            *("--master", master_url, "--properties-file", "conf/cluster.properties"),
            *("--executor-memory=1g", "--conf=spark.ui.enabled=false"),
            *("jobs/run.py", "s3://music/study.toml", "--out", "s3://music/out", "--partitions", 3),
        )
        wait_until(
            lambda: any("/staging/zipf/" in p and "/measures/" in p for _, p in s3_server.requests),
            job,
            timeout_seconds=600,
        )
        kill_process_tree(workers[0])
        assert job.wait(600) == 0, log.read_text()

    assert "Lost executor" in log.read_text()
    assert len(list(spark_home.glob("[ab]/app-*/*/libs/bin/python3"))) == 2
    corpus_factories.write_files(tmp_path / "s3", s3_server.download_files())
    results = read_results(tmp_path / "s3/out/tunes")
    assert results == read_results(local_directory / "out/tunes")
    for name in ANALYSES:
        assert any((tmp_path / f"s3/out/tunes/{name}_works").iterdir())


def test_packed_python_loads_only_its_own_files_and_the_c_runtime():
    directory = build_archive().with_name("libs").resolve()
    command = [directory / "bin/python3", "-c", PRINT_LOADED_FILES]
    output = subprocess.check_output(command, env={"PYTHONHOME": "/nonexistent", "LC_ALL": "C"})
    paths = [Path(name) for name in json.loads(output)]
    external_names = {p.name.split(".")[0] for p in paths if not p.is_relative_to(directory)}
    assert {name for name in external_names if not name.startswith("ld-")} <= {
        *("libc", "libm", "libdl", "librt", "libutil", "libpthread", "libgcc_s", "libstdc++")
    }


def test_archive_has_licences_and_neither_pyspark_nor_music21_scores():
    directory = build_archive().with_name("libs")
    assert any(directory.glob("numpy-*.dist-info/licenses/LICENSE*"))
    assert not any(directory.glob("pyspark*"))
    assert {path.suffix for path in directory.glob("music21/corpus/*/*")} <= {".pyc"}
