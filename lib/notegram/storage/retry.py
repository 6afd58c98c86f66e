"""The retry policy for storage operations."""

import errno
import time
from collections.abc import Callable
from typing import Any

RETRY_DELAYS_SECONDS: tuple[float, ...] = (0.2, 1, 4)

# Arrow's object store clients set no errno.
_TRANSIENT_ERRNOS = {None, errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.EAGAIN, errno.ECONNRESET}


def call_with_retries[Result](operation: Callable[..., Result], *arguments: Any) -> Result:
    """Call an idempotent `operation`, and repeat it after each delay if it fails transiently.

    Raises:
        OSError: The error is permanent, such as a missing file, or the last attempt failed too.
    """
    for delay in RETRY_DELAYS_SECONDS:
        try:
            return operation(*arguments)
        except OSError as error:
            if isinstance(error, FileNotFoundError) or error.errno not in _TRANSIENT_ERRNOS:
                raise
        time.sleep(delay)
    return operation(*arguments)
