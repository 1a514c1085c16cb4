"""Finding a graph's concepts in text."""
