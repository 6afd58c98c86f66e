"""What each command does: stages wired to the store."""
