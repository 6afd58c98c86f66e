"""Temporary directories, local or in an object store."""

import os
import tempfile
import uuid
import weakref

from notegram.api.options import Path
from notegram.storage import filesystem


class ScratchDirectory:
    """A new directory in `parent`, which is removed when this object is garbage-collected."""

    def __init__(self, parent: Path | None = None) -> None:
        if parent is None:
            self.uri = tempfile.mkdtemp(prefix="notegram-")
        else:
            self.uri = f"{filesystem.resolve_uri(parent)}/notegram-{uuid.uuid4().hex}"
        weakref.finalize(self, _remove_directory, self.uri, os.getpid())


def _remove_directory(uri: str, creator_pid: int) -> None:
    if os.getpid() == creator_pid:  # a forked child inherits the finalizer
        filesystem.remove_path(uri)
