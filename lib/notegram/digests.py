"""Hashes that are the same on every machine and in every run."""

import hashlib
import json

_JSON_ENCODER = json.JSONEncoder(sort_keys=True)


def hash_bytes(data: bytes) -> str:
    """Return the SHA-256 of `data` in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


def hash_values(*values: object) -> str:
    """Return 16 hexadecimal digits for JSON-serialisable `values`."""
    return hash_bytes(_JSON_ENCODER.encode(values).encode())[:16]


def hash_to_integer(*values: object) -> int:
    """Return an integer in `[0, 2**63)` for JSON-serialisable `values`."""
    return int(hash_values(*values), 16) >> 1
