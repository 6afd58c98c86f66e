"""A worker process in which the reader misbehaves on one file. The child imports this module."""

import os
import signal
import time
from contextlib import nullcontext
from unittest import mock

from notegram.ingest.worker_process import WorkerProcess
from notegram.readers import formats

FAULT_TRIGGER = b"fault trigger"
_FAULTS = {
    "hang": lambda: time.sleep(60),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "raise": lambda: 1 / 0,
}


class FaultyWorker(WorkerProcess):
    def __init__(self, fault_name):
        super().__init__()
        self._fault_name = fault_name

    def call_function(self, function, *arguments):
        return super().call_function(_call_with_fault, self._fault_name, function, *arguments)

    def acquire_faulty_worker(self):
        return nullcontext(self)


def _call_with_fault(fault_name, function, *arguments):
    parse_file = formats.parse_file

    def parse_or_fail(data, *options):
        return _FAULTS[fault_name]() if data == FAULT_TRIGGER else parse_file(data, *options)

    with mock.patch.object(formats, "parse_file", parse_or_fail):
        return function(*arguments)
