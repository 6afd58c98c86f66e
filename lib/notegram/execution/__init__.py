"""The executor interface and its Spark and in-process implementations."""
