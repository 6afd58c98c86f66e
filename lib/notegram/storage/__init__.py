"""File access, Parquet and CSV encoding, and transactional output directories."""
