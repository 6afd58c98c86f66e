"""Runs loops over notes as plain Python until a process has enough notes to justify numba."""

from collections.abc import Callable
from typing import Any

from notegram.algorithms.deferred_jit import DeferredKernel
lazy from notegram.algorithms import jit

MAX_INTERPRETED_NOTES = 4000
"""Interpreting this many takes about as long as importing numba and loading its cache."""


class NoteKernel(DeferredKernel):
    """Decorator for a kernel without helpers, whose interpreted and compiled results are equal.

    Unlike its base class, it passes NumPy arrays in both modes, so that float32 values round alike,
    and compiles without bounds checks, since no index comes from a file.
    """

    note_count = 0
    """The notes that this process has given to such kernels. Callers add each batch beforehand."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)

    def __call__(self, *arguments: Any) -> int:
        if is_compilation_due():
            return (self._compiled or self._compile_and_call)(*arguments)
        return self._function(*arguments)

    def _create_dispatcher(self) -> Callable[..., int]:
        return jit.compile_kernel(self._function)


def is_compilation_due() -> bool:
    return NoteKernel.note_count > MAX_INTERPRETED_NOTES
