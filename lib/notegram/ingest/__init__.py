"""Conversion of source files, directories and archives to the chunks of a corpus."""
