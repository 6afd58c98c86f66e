"""A single-writer lease that works on any file system and expires when its holder dies.

Object stores have no locks. Each run therefore rewrites its own heartbeat file periodically and
inspects the others: a file that changes belongs to a live run, and one that does not has expired.
"""

import os
import socket
import threading
import time
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

from notegram.errors import NotegramError
from notegram.storage import filesystem

HEARTBEAT_INTERVAL_SECONDS = 1.0
LEASE_TIMEOUT_SECONDS = 10.0

type Heartbeat = dict[str, Any]


class Lease:
    """A context manager that raises `NotegramError` on entry if another run holds the lease.

    Args:
        heartbeat_directory: The directory of the heartbeat files of all competing runs.
        resource_name: The protected resource, for error messages.
    """

    def __init__(self, heartbeat_directory: str, resource_name: str) -> None:
        self._heartbeat_directory, self._resource_name = heartbeat_directory, resource_name
        self._uri = f"{heartbeat_directory}/{time.time_ns()}-{uuid.uuid4().hex}.json"
        self._released = threading.Event()
        self._heartbeat_thread = threading.Thread(target=self._run_heartbeat_loop, daemon=True)

    def __enter__(self) -> Self:
        self._write_heartbeat()
        self._heartbeat_thread.start()
        try:
            for file in filesystem.list_directory(self._heartbeat_directory):
                if file.name.endswith(".json") and file.uri != self._uri:
                    self._wait_for_release(file.uri)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._released.set()
        self._heartbeat_thread.join()
        with suppress(OSError):  # the lease then expires
            filesystem.remove_file(self._uri)

    def check_held(self) -> None:
        """Raise `NotegramError` if the lease expired and another run acquired it."""
        if filesystem.get_file_info(f"{self._uri}.lost"):
            filesystem.remove_file(f"{self._uri}.lost")
            raise NotegramError(
                f"the lease on {self._resource_name} expired and another run acquired it"
            )

    def _write_heartbeat(self) -> None:
        process = {"host": socket.gethostname(), "pid": os.getpid()}
        heartbeat = process | {"pid_namespace": _get_pid_namespace(), "time": time.time()}
        filesystem.write_json(self._uri, heartbeat)

    def _run_heartbeat_loop(self) -> None:
        while not self._released.wait(HEARTBEAT_INTERVAL_SECONDS):
            with suppress(OSError):  # the main thread reports a persistent storage error
                self._write_heartbeat()

    def _wait_for_release(self, other_uri: str) -> None:
        """Return once the lease `other_uri` is released or expired; raise if it is renewed."""
        initial = _read_heartbeat(other_uri)
        if initial and not _is_process_dead(initial):
            # Of two runs that start together, the later one yields, so the earlier waits longer.
            grace_seconds = 3 * HEARTBEAT_INTERVAL_SECONDS if other_uri > self._uri else 0
            deadline = time.monotonic() + LEASE_TIMEOUT_SECONDS
            while (heartbeat := _read_heartbeat(other_uri)) and time.monotonic() < deadline:
                if heartbeat["time"] - initial["time"] > grace_seconds:
                    raise NotegramError(
                        f"another run (process {heartbeat['pid']} on {heartbeat['host']}) "
                        f"is writing to {self._resource_name}"
                    )
                time.sleep(HEARTBEAT_INTERVAL_SECONDS / 4)
        if _read_heartbeat(other_uri):
            filesystem.write_bytes(f"{other_uri}.lost", b"")
            filesystem.remove_file(other_uri)


def _read_heartbeat(uri: str) -> Heartbeat | None:
    try:
        return filesystem.read_json(uri)
    except FileNotFoundError, ValueError:  # released, or truncated by a power failure
        return None


@cache
def _get_pid_namespace() -> str:
    """Identify the scope of process ids. Containers can share a host name but not this."""
    try:
        boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot_id} {os.readlink('/proc/self/ns/pid')}"
    except OSError:  # not Linux, so the hardware address distinguishes machines
        return f"{socket.gethostname()} {uuid.getnode()}"


def _is_process_dead(heartbeat: Heartbeat) -> bool:
    """Return True only if the process is known to have exited."""
    if heartbeat.get("pid_namespace") == _get_pid_namespace():
        try:
            os.kill(heartbeat["pid"], 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
    return False
