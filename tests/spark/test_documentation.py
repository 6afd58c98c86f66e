"""The examples in the manual run, and print what the manual shows."""

import re
import shlex
from pathlib import Path

import pytest

from notegram.cli import main

DOCS = Path(__file__).parents[2] / "docs"


def read_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def working_directory(spark_engine, tmp_path, monkeypatch):
    assert spark_engine.spark  # so that the examples use this session
    monkeypatch.chdir(tmp_path)


def test_tutorial_commands_print_what_tutorial_shows(capsys):
    blocks = read_code_blocks("tutorial.md", "sh")
    assert blocks
    for program, *arguments in (shlex.split(block.replace("\\\n", " ")) for block in blocks):
        assert (program, main(arguments)) == ("notegram", 0)
    output = " ".join("".join(capsys.readouterr()).split())
    for line in "".join(read_code_blocks("tutorial.md", "text")).splitlines():
        assert " ".join(line.split()) in output


def test_python_examples_run(tmp_path):
    namespace = {}
    exec("".join(read_code_blocks("python.md", "python")), namespace)
    assert tuple(namespace["commonest"][0])[-3:] == ([2, 2], 1, 3)
    assert (tmp_path / "results/report.html").exists()
