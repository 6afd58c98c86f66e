"""Runs kernels as plain Python until a process has enough input to justify loading numba."""

import signal
from collections.abc import Callable
from types import FunctionType
from typing import Any, cast

import numpy as np

lazy from notegram.algorithms import jit

MAX_INTERPRETED_BYTES = 1_250_000
"""Interpreting this much input takes about as long as importing numba and loading its cache."""


class DeferredKernel:
    """Decorator for a kernel that is compiled, with bounds checks, only for a large workload.

    The kernel takes arrays and integers, and allocates nothing. Its helpers are the plain functions
    of its module whose names start with an underscore.
    """

    input_byte_count = 0
    """The bytes that this process has parsed. Callers add each input's size before parsing it."""

    def __init__(self, function: Callable[..., int]) -> None:
        self._function = cast(FunctionType, function)
        self._compiled: Callable[..., int] | None = None

    def __call__(self, *arguments: Any) -> int:
        if DeferredKernel.input_byte_count > MAX_INTERPRETED_BYTES:
            return (self._compiled or self._compile_and_call)(*arguments)
        # A memoryview yields Python integers, which are faster than NumPy scalars.
        return self._function(
            *(value.data if isinstance(value, np.ndarray) else value for value in arguments)
        )

    def _compile_and_call(self, *arguments: Any) -> int:
        # Pause ingest's per-file timeout, which could otherwise abort every compilation.
        timer = signal.setitimer(signal.ITIMER_REAL, 0)
        try:
            self._compiled = self._create_dispatcher()
            return self._compiled(*arguments)
        finally:
            signal.setitimer(signal.ITIMER_REAL, *timer)

    def _create_dispatcher(self) -> Callable[..., int]:
        """Bind the kernel to a copy of its module's globals in which the helpers are compiled."""
        namespace = dict(self._function.__globals__)
        for name, value in namespace.items():
            if isinstance(value, FunctionType) and name.startswith("_"):
                helper = FunctionType(value.__code__, namespace)
                namespace[name] = jit.compile_inline(helper, boundscheck=True)
            elif type(value) is int:  # numba would compile a helper once per literal argument
                namespace[name] = np.int64(value)
            elif type(value) is bytes:
                namespace[name] = np.frombuffer(value, np.uint8)
        kernel = FunctionType(self._function.__code__, namespace)
        return jit.compile_kernel(kernel, boundscheck=True)
