"""The archive of `make dist`, and the environment of a node that has only Spark and Java."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyspark

PROJECT_DIRECTORY = Path(__file__).parents[1]


@functools.cache
def build_archive():
    """Run `make dist` with this process's virtual environment, and return the archive's path."""
    options = [f"BIN={Path(sys.executable).parent}", "--assume-old=.venv/installed"]
    subprocess.run(["make", "dist", *options], cwd=PROJECT_DIRECTORY, check=True)
    return PROJECT_DIRECTORY / "dist/notegram-libs.tar.gz"


def create_node_environment(directory):
    """Return variables that select a Spark home and a PATH without Python, both in `directory`."""
    spark_home, program_directory = directory / "spark", directory / "bin"
    spark_home.mkdir()
    for name in ("bin", "jars", "python"):
        (spark_home / name).symlink_to(Path(pyspark.__file__).parent / name)
    programs = {path.name: path for name in os.get_exec_path({}) for path in Path(name).iterdir()}
    programs["java"] = shutil.which("java", path=_get_java_search_path())
    program_directory.mkdir()
    for name, path in programs.items():
        if not name.startswith(("python", "pypy")):
            (program_directory / name).symlink_to(path)
    return {
        "PATH": str(program_directory),
        "HOME": str(directory),
        "SPARK_HOME": str(spark_home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(directory),
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # for a small machine
    }


def _get_java_search_path():
    return f"{os.environ['JAVA_HOME']}/bin" if os.environ.get("JAVA_HOME") else None
