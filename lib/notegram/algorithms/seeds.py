"""Seeds and sample keys that do not depend on partitioning or on the order of processing."""

from hashlib import blake2b
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from notegram.array_types import IntArray

# The five primes of the XXH64 specification.
_PRIME_1, _PRIME_2, _PRIME_3, _PRIME_4, _PRIME_5 = np.array(
    [
        0x9E3779B185EBCA87,
        0xC2B2AE3D27D4EB4F,
        0x165667B19E3779F9,
        0x85EBCA77C2B2AE63,
        0x27D4EB2F165667C5,
    ],
    np.uint64,
)
_SPARK_HASH_SEED = 42


def derive_seed(seed: int, *purpose: int | str) -> int:
    """Return a 63-bit seed for `purpose` that is the same on every machine.

    >>> derive_seed(0, "ngca") == derive_seed(0, "ngca") != derive_seed(1, "ngca")
    True
    """
    if not isinstance(seed, Integral):
        raise TypeError(f"seed must be an integer; got {seed!r}")
    key = "/".join(map(str, (seed, *purpose)))
    return int.from_bytes(blake2b(key.encode(), digest_size=8).digest()) >> 1


def compute_sample_keys(fingerprints: IntArray, seed: int) -> IntArray:
    """Return a pseudorandom 64-bit key for each of `fingerprints`, of shape (work_count,).

    The key equals Spark SQL's `xxhash64(fingerprint, seed)` for two `bigint` arguments.
    """
    hashes = np.full(len(fingerprints), _SPARK_HASH_SEED, np.uint64)
    for values in (fingerprints, np.full(len(fingerprints), seed, np.int64)):
        hashes = _compute_xxhash64(values.view(np.uint64), hashes)
    return hashes.view(np.int64)


def _compute_xxhash64(values: NDArray[np.uint64], seeds: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Return the XXH64 hash of each 8-byte value under the seed at the same index."""
    state = (seeds + _PRIME_5 + 8) ^ (_rotate_left(values * _PRIME_2, 31) * _PRIME_1)
    state = _rotate_left(state, 27) * _PRIME_1 + _PRIME_4
    state = (state ^ (state >> 33)) * _PRIME_2
    state = (state ^ (state >> 29)) * _PRIME_3
    return state ^ (state >> 32)


def _rotate_left(values: NDArray[np.uint64], bit_count: int) -> NDArray[np.uint64]:
    return (values << np.uint64(bit_count)) | (values >> np.uint64(64 - bit_count))
