"""Music theory on arrays: scores, pitches, ties, keys, melodies, viewpoints and units."""
