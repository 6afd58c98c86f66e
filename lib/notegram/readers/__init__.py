"""Parsers from the bytes of a file to its works, independent of Spark and of file systems."""
