"""Starting and stopping processes for a test, and waiting for them."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, process=None, timeout_seconds=300):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert not process or process.poll() is None, "the process exited before the condition held"
        assert time.monotonic() < deadline, f"timeout after {timeout_seconds} s"
        time.sleep(0.005)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def kill_process_tree(process):
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(process.pid)
        for member in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


@contextmanager
def start_process(*command, log, **options):
    with open(log, "ab") as file:
        process = subprocess.Popen(list(map(str, command)), stdout=file, stderr=file, **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            kill_process_tree(process)
