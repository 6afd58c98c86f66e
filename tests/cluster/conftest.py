import pytest

import corpus_factories
from notegram import config
from notegram.commands import entropy, zipf
from notegram.commands.ingest import resolve_corpus
from s3_server import start_s3_server

ARCHIVE_NAME = "100% synthetic.tar.gz"
STUDY_FILE = f"""
[[corpus]]
name = "tunes"
sources = ["{ARCHIVE_NAME}"]
entropy = {{}}
zipf = {{}}
"""


class Study:
    """An archive of tunes, a study file for it, and the results of an uninterrupted local run."""

    def __init__(self, engine, directory):
        self.engine = engine
        self.file, self.source = directory / "study.toml", directory / ARCHIVE_NAME
        self.file.write_text(STUDY_FILE)
        tunes = corpus_factories.make_chunk_sized_tunes(12)
        self.source.write_bytes(corpus_factories.make_tar_archive(tunes))
        self.expected = self.run_analyses(directory / "results")

    def run_analyses(self, output_directory):
        corpus = resolve_corpus(self.engine, [str(self.source)], str(output_directory))
        entropy.run(self.engine, corpus, str(output_directory), config.Entropy())
        zipf.run(self.engine, corpus, str(output_directory), config.Zipf())
        return self.read_results(output_directory)

    @staticmethod
    def read_results(output_directory):
        corpus_tables = corpus_factories.read_corpus_tables(output_directory / "corpus")
        return corpus_factories.read_csv_results(output_directory), corpus_tables


@pytest.fixture(scope="session")
def study(engine, tmp_path_factory):
    return Study(engine, tmp_path_factory.mktemp("study"))


@pytest.fixture
def s3_server():
    with start_s3_server() as server:
        yield server
