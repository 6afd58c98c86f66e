"""Inputs that the executors' libraries do not handle by default."""

import pickle

import pyarrow as pa
import pytest
from pyspark import cloudpickle

import notegram.execution.spark  # noqa: F401 (registers the reducer for lazy imports)
from notegram.execution.in_process import InProcessExecutor
from notegram.execution.spark_launcher import extract_root_cause

LAZY_IMPORT_MODULE = """
lazy import math
lazy from fractions import Fraction

def compute_ratio():
    return Fraction(math.isqrt(9), 4)
"""


def test_closure_is_picklable_when_its_lazy_imports_are_unresolved():
    namespace = {"__name__": "__main__"}
    exec(LAZY_IMPORT_MODULE, namespace)
    assert pickle.loads(cloudpickle.dumps(namespace["compute_ratio"]))() == 0.75


def test_in_process_shuffle_sorts_rows_whose_values_exceed_2_gb():
    value = pa.array([bytes(2**26)])  # one buffer, which all rows share
    schema = pa.schema({"key": pa.int64(), "value": pa.binary()})
    keys = list(range(40))
    rows = InProcessExecutor("test").map_items(
        keys[::-1], [1] * len(keys), lambda key: pa.table([[key], value], schema=schema), schema
    )
    assert rows.shuffle_by_keys(["key"]).collect_table()["key"].to_pylist() == keys


@pytest.mark.parametrize(
    ("text", "has_advice"),
    [
        ("An error occurred\nCaused by: java.lang.OutOfMemoryError: Java heap space", True),
        (": org.apache.spark.SparkException: Job 2 cancelled: SparkContext was shut down", True),
        ("Traceback (most recent call last):\nValueError: bad value", False),
    ],
)
def test_extract_root_cause_names_the_heap_setting_only_for_a_full_heap(text, has_advice):
    assert ("SPARK_DRIVER_MEMORY" in extract_root_cause(RuntimeError(text))) == has_advice
