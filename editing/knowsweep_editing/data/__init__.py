"""Edit cases: what they hold, the files that they come from, and their tokens."""
