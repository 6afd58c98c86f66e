"""The MEI reader, for common Western notation in MEI 2013 to 5."""

from notegram.readers.mei.document import parse_mei

__all__ = ["parse_mei"]
