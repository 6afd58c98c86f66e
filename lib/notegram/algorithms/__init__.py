"""Numerical algorithms on arrays, independent of Spark, files and score formats."""
