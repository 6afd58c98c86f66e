"""The parser's child process, as seen from a user's script."""

import os
import signal
import subprocess
import sys

import psutil
import pyarrow as pa

from corpus_factories import make_abc_tune, write_files
from notegram.ingest.worker_process import WorkerProcess
from servers import wait_until

UNGUARDED_SCRIPT = """
from concurrent.futures import ThreadPoolExecutor
from notegram.commands.ingest import ingest
from notegram.session import Engine

def count_works(name):
    return ingest(Engine(), ["a.abc"], name).get_summary()["works"]

print(list(ThreadPoolExecutor().map(count_works, ["first", "second"])))
"""
INTERRUPTED_SCRIPT = """
import time
from notegram.ingest.worker_process import acquire_worker

try:
    with acquire_worker() as worker:
        worker.call_function(time.sleep, 0)
        print("started", flush=True)
        worker.call_function(time.sleep, 60)
except KeyboardInterrupt:
    pass
"""


def test_ingest_is_silent_in_threads_of_script_without_main_guard(tmp_path):
    write_files(tmp_path, {"script.py": UNGUARDED_SCRIPT, "a.abc": make_abc_tune(1)})
    command = [sys.executable, "-W", "error", "script.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("[1, 1]\n", "")


def test_new_worker_converts_python_values_to_arrow():
    worker = WorkerProcess()
    assert worker.call_function(pa.array, [1, 1]) == pa.array([1, 1])
    worker.terminate_child()


def test_ctrl_c_terminates_child_without_output():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, "-c", INTERRUPTED_SCRIPT]
    with psutil.Popen(command, process_group=0, **pipes) as script:
        script.stdout.readline()
        (child,) = script.children()
        os.killpg(script.pid, signal.SIGINT)
        assert script.communicate(timeout=30) == (b"", b"")
    wait_until(lambda: not child.is_running(), timeout_seconds=10)
