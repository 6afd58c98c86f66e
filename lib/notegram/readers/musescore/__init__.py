"""Reads the files of MuseScore 2 to 5, plain or compressed."""

from notegram.readers.musescore.document import parse_musescore

__all__ = ["parse_musescore"]
