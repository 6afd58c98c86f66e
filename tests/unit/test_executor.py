"""The in-process executor and the partitioning rules. tests/spark compares Spark with them."""

from collections import Counter
from itertools import groupby

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from notegram.execution import partitioning
from notegram.execution.executor import iterate_groups
from notegram.execution.in_process import InProcessExecutor
from notegram.session import Engine

KEYS = pa.schema({"key": pa.string()})
COUNTS = pa.schema({"key": pa.string(), "count": pa.int64()})
KEY_LISTS = st.lists(st.lists(st.sampled_from("abc")))


def make_dataset(key_lists):
    sizes = list(map(len, key_lists))
    return InProcessExecutor("").map_items(
        key_lists, sizes, lambda keys: pa.table([keys], schema=KEYS), KEYS
    )


@given(KEY_LISTS)
def test_map_groups_calls_function_once_with_all_rows_of_each_key(key_lists):
    def count_rows(rows):
        return pa.table({"count": [len(rows)], "key": rows["key"][:1]})

    rows = (
        make_dataset(key_lists).map_groups(["key"], count_rows, COUNTS).collect_table().to_pylist()
    )
    expected = Counter(key for keys in key_lists for key in keys)
    assert [(row["key"], row["count"]) for row in rows] == sorted(expected.items())


@given(KEY_LISTS)
def test_iterate_groups_joins_runs_that_span_batches(key_lists):
    batches = [pa.record_batch([keys], schema=KEYS) for keys in key_lists if keys]
    runs = [(key, len(rows)) for (key,), rows in iterate_groups(batches, ["key"])]
    keys = [key for keys in key_lists for key in keys]
    assert runs == [(key, len(list(run))) for key, run in groupby(keys)]


def test_cache_evaluates_dataset_once():
    calls = []

    def record_call(batches):
        calls.append(True)
        return batches

    with make_dataset([["a"], ["b"]]).map_partitions(record_call, KEYS).cache_rows() as cached:
        assert (
            cached.collect_table() == cached.collect_table() == pa.table([["a", "b"]], schema=KEYS)
        )
    assert len(calls) == 1


@given(st.lists(st.integers(0, 100)), st.integers(1, 5))
def test_balance_partitions_assigns_each_item_once_within_largest_item_size(sizes, count):
    partitions = partitioning.balance_partitions(range(len(sizes)), sizes, count)
    assert sorted(index for partition in partitions for index in partition) == [*range(len(sizes))]
    totals = [sum(sizes[index] for index in partition) for partition in partitions] or [0]
    assert max(totals) - min(totals) <= max(sizes, default=0)


def test_choose_executor_runs_small_job_in_process():
    with Engine() as engine:
        assert engine.choose_executor(100, crossover_note_count=1000).name == "in-process"
        assert not engine.started
