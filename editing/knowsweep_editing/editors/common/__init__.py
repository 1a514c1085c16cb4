"""Many edits in one model."""
