"""Knowledge graphs, and their published formats."""
