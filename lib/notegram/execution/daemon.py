"""Spark's Python daemon, which here imports the libraries before it forks the workers."""

import gc
import runpy
from importlib import import_module

lazy import numpy as np

lazy from notegram.algorithms.hash_table import hash_rows


def _load_libraries() -> None:
    for name in ("pandas", "pyarrow.parquet", "pyspark.worker"):
        import_module(name)
    hash_rows(np.zeros((1, 1)))  # numba imports most of its modules on the first call


if __name__ == "__main__":
    gc.disable()
    _load_libraries()
    gc.freeze()  # excludes these objects from the collection that follows every task
    gc.enable()
    runpy.run_module("pyspark.daemon", run_name="__main__")
