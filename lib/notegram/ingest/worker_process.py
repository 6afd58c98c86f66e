"""A child process for parsing, so that a file that hangs or crashes does not end its task.

The child is a new interpreter. Forking is unsafe in a threaded process, and `multiprocessing`
would import the caller's `__main__` again.
"""

import atexit
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from typing import Any

from notegram.errors import NotegramError


class WorkerCrashError(Exception):
    """The function raised an exception or terminated the child process."""


class WorkerTimeoutError(WorkerCrashError):
    """The function exceeded the timeout that it set with `set_timeout`."""


class WorkerProcess:
    """Calls functions in a child process, which is started on demand and after each crash."""

    def __init__(self) -> None:
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None

    def call_function[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Return `function(*arguments)`. The function, arguments and result must be picklable."""
        if not self._child or self._child[0].poll() is not None:
            self.terminate_child()
            self._child = _start_child()
            try:
                self._send_request(_import_module, function.__module__)
            except WorkerCrashError as error:  # the installation is at fault, not an input file
                self.terminate_child()
                raise NotegramError(f"cannot start the parser process: {error}") from None
        return self._send_request(function, *arguments)

    def terminate_child(self) -> None:
        """Kill the child process, if there is one."""
        if self._child:
            self._child[0].kill()
            self._join_process()

    def _send_request(self, function: Callable[..., Any], *arguments: Any) -> Any:
        assert self._child
        try:
            self._child[1].send((function, arguments))
            result, error_message = self._child[1].recv()
        except EOFError, OSError:
            exit_code = self._join_process()
            if exit_code == -signal.SIGALRM:
                raise WorkerTimeoutError from None
            cause = signal.strsignal(-exit_code) if exit_code < 0 else f"exit status {exit_code}"
            raise WorkerCrashError(cause) from None
        if error_message:
            raise WorkerCrashError(error_message)
        return result

    def _join_process(self) -> int:
        assert self._child
        (process, connection), self._child = self._child, None
        connection.close()
        return process.wait()


_idle_workers: list[WorkerProcess] = []
os.register_at_fork(after_in_child=_idle_workers.clear)


@contextmanager
def acquire_worker() -> Iterator[WorkerProcess]:
    """Yield a worker for exclusive use. It is then kept for reuse, as its imports are slow."""
    try:
        worker = _idle_workers.pop()
    except IndexError:
        worker = WorkerProcess()
    try:
        yield worker
    except BaseException:
        worker.terminate_child()
        raise
    _idle_workers.append(worker)


@atexit.register
def _terminate_idle_workers() -> None:
    for worker in _idle_workers:
        worker.terminate_child()


def _start_child() -> tuple[subprocess.Popen[bytes], Connection]:
    connection, child_connection = Pipe()
    with child_connection:
        descriptor = child_connection.fileno()
        program = f"import {__name__} as worker; worker.serve_requests({descriptor})"
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", program],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[descriptor],
            process_group=0,  # Ctrl-C then reaches only the parent, which terminates the child
        )
    return process, connection


def _import_module(name: str) -> None:
    import_module(name)


def set_timeout(seconds: float) -> None:
    """In the child, terminate after `seconds` unless called again. It also ends native code."""
    signal.setitimer(signal.ITIMER_REAL, seconds)


class _PandasBlocker:
    """Hides pandas, which pyarrow would import on first use, doubling the start-up time."""

    def find_spec(self, name: str, path: object = None, target: object = None, /) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("pandas is hidden from the parser process", name=name)


def serve_requests(descriptor: int) -> None:
    """In the child, call each function received on the socket `descriptor` until it is closed."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    sys.meta_path.insert(0, _PandasBlocker())
    with Connection(descriptor) as connection, suppress(EOFError, ConnectionError):
        while True:
            function, arguments = connection.recv()
            result = error_message = None
            try:
                result = function(*arguments)
            except Exception as error:
                error_message = f"{type(error).__name__}: {error}"
            set_timeout(0)
            connection.send((result, error_message))
