"""Reads MusicXML: partwise or timewise, plain or compressed."""

from notegram.readers.musicxml.document import parse_musicxml

__all__ = ["parse_musicxml"]
