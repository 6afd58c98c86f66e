"""`DeferredKernel` switches from interpreted to compiled code."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from notegram.algorithms import deferred_jit, jit
from notegram.algorithms.deferred_jit import DeferredKernel


def get_item(values, index):
    return _load_item(values, index)


def _load_item(values, index):
    return values[index]


@pytest.mark.parametrize("byte_count", [0, deferred_jit.MAX_INTERPRETED_BYTES + 1])
def test_kernel_raises_index_error_when_helper_reads_out_of_bounds(monkeypatch, byte_count):
    monkeypatch.setattr(DeferredKernel, "input_byte_count", byte_count)
    kernel, values = DeferredKernel(get_item), np.array([5, 7])
    assert kernel(values, 1) == 7
    with pytest.raises(IndexError):
        kernel(values, 2)


def test_real_time_timer_is_paused_during_compilation(monkeypatch):
    remaining_seconds = []

    def record_timer(function, boundscheck):
        remaining_seconds.append(signal.getitimer(signal.ITIMER_REAL)[0])
        return lambda *arguments: 0

    monkeypatch.setattr(DeferredKernel, "input_byte_count", deferred_jit.MAX_INTERPRETED_BYTES + 1)
    monkeypatch.setattr(jit, "compile_kernel", record_timer)
    signal.setitimer(signal.ITIMER_REAL, 1000)
    try:
        DeferredKernel(get_item)(np.array([5]), 0)
    finally:
        remaining_seconds.append(signal.setitimer(signal.ITIMER_REAL, 0)[0])
    assert remaining_seconds == [0, pytest.approx(1000, abs=100)]


def test_read_does_not_import_numba_for_one_small_score():
    path = Path(__file__).parents[1] / "cases" / "xml-divisions.musicxml"
    program = "import sys, notegram; notegram.read(sys.argv[1]); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program, path], text=True) == "False\n"
