"""The stored corpus: schemas, manifest, format migrations and work selection."""
