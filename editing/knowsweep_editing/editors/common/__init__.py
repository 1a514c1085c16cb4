"""Base classes that several editors share."""
