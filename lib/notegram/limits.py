"""Limits on one input file, each far above what a Mahler symphony needs."""

MAX_FILE_BYTES = 512 * 2**20
MAX_UNPACKED_BYTES = 512 * 2**20
"""The decompressed size of the score inside one `.mxl` or `.mscz`."""
MAX_NESTING = 100
"""The nesting depth of XML elements, tuplets and ABC overlays."""
MAX_NOTES = 5_000_000
"""The number of noteheads, words or tokens in one work."""
MAX_TICKS = 2**53
"""The largest time that is exact in both int64 and float64."""
MAX_PARTS = 2**15 - 1
"""The number of parts in a work, of voices in a part, and of key signatures in a work."""
MAX_BAR_NUMBER = 2**31 - 1
MAX_XML_TAGS = 40_000_000
"""The elements and attributes of an XML document. Its size in bytes does not bound memory."""
