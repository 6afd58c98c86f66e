"""Decorators that compile loops with numba."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import njit

KERNEL_CACHE_VERSION = 2
"""Increment after changing a helper that a kernel in another module calls.

numba invalidates a cached kernel only when the kernel's own source file changes.
"""

to_int64 = cast(Callable[[Any], int], np.int64)
"""Cast an argument, because numba compiles a helper once for each integer type that it receives."""

_KERNEL_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER_OPTIONS: dict[str, Any] = _KERNEL_OPTIONS | {"no_cpython_wrapper": True}
# `_nrt` is private to numba, but reading MusicXML takes 2.7 times as long without it.
_INLINE_OPTIONS: dict[str, Any] = _HELPER_OPTIONS | {"forceinline": True, "_nrt": False}


def compile_kernel[Function: Callable[..., Any]](
    function: Function, boundscheck: bool = False
) -> Function:
    """Compile a function that Python calls, and cache it on disk. Division follows NumPy.

    With `boundscheck`, an index out of range raises IndexError.
    """
    options: dict[str, Any] = _KERNEL_OPTIONS | {"boundscheck": boundscheck}
    function.__qualname__ += f"_v{KERNEL_CACHE_VERSION}"  # numba names the cache file after it
    try:
        return cast(Function, njit(cache=True, **options)(function))
    except RuntimeError:  # no writable cache directory
        return cast(Function, njit(**options)(function))


def compile_helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call. Omitting the Python wrapper saves compile time."""
    return cast(Function, njit(**_HELPER_OPTIONS)(function))


def compile_inline[Function: Callable[..., Any]](
    function: Function, boundscheck: bool = False
) -> Function:
    """Inline a helper into its callers, without reference counting. It must not allocate."""
    return cast(Function, njit(boundscheck=boundscheck, **_INLINE_OPTIONS)(function))
