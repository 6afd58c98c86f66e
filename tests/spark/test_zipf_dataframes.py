import pyarrow.parquet as pq

from corpus_factories import make_abc_tune, write_files
from notegram import config
from notegram.commands import zipf
from notegram.commands.ingest import ingest
from notegram.corpus.selection import Selection
from notegram.execution.in_process import InProcessExecutor
from notegram.stages.zipf import measure_works, pool
from notegram.stages.zipf_measures import get_event_columns


def test_measure_works_and_pool_equal_the_command_results(engine, spark_engine, tmp_path):
    sources = write_files(tmp_path / "in", {f"{n}.abc": make_abc_tune(n) for n in range(5)})
    corpus, settings = ingest(engine, [str(sources)], str(tmp_path / "corpus")), config.Zipf()
    zipf.run(engine, corpus, str(tmp_path), settings)
    executor, directory = InProcessExecutor("test"), str(tmp_path / "selection")
    selection = Selection.from_corpus(executor, corpus, settings, directory)
    measures = measure_works(selection.scores(spark_engine, get_event_columns(settings)), settings)
    pools = pool(measures, settings, {("", "score"): 200}, shards=2).toArrow()
    expected = pq.read_table(tmp_path / "pooled.parquet")
    assert pools.sort_by("unit").to_pylist() == expected.sort_by("unit").to_pylist()
