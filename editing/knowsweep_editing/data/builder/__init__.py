"""`knowsweep build`: editing benchmarks from a graph, or from explained questions."""
