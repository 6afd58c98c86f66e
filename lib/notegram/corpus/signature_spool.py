"""MinHash signatures in a temporary file, so that grouping holds one band in memory at a time."""

from typing import IO

import numpy as np

from notegram.algorithms import minhash

_WORKS_PER_BLOCK = 2**13


class SignatureSpool:
    """Signatures that are appended by work and read by band, as `minhash.Bands`.

    Args:
        file: An empty, seekable file. It receives blocks of shape (BAND_COUNT, work_count).
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._block_sizes: list[int] = []
        self._pending: list[minhash.Signatures] = []

    def append_signatures(self, signatures: minhash.Signatures) -> None:
        """Add `signatures`, of shape (work_count, SIGNATURE_LENGTH), before any band is read."""
        self._pending.append(signatures)
        if sum(map(len, self._pending)) >= _WORKS_PER_BLOCK:
            self._write_block()

    def __getitem__(self, band_index: int) -> minhash.Band:
        if self._pending:
            self._write_block()
        band, start = np.empty(sum(self._block_sizes), np.uint32), 0
        for size in self._block_sizes:
            self._file.seek(band.itemsize * (start * minhash.BAND_COUNT + band_index * size))
            band[start : start + size] = np.frombuffer(self._file.read(band.itemsize * size), "u4")
            start += size
        return band

    def _write_block(self) -> None:
        signatures, self._pending = np.concatenate(self._pending), []
        self._file.write(minhash.split_into_bands(signatures).tobytes())
        self._block_sizes.append(len(signatures))
