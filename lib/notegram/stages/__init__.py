"""Spark stages, each from DataFrames to a DataFrame. No files."""
