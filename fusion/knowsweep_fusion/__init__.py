"""The package name reserved for the fusion task (text plus a knowledge graph)."""
