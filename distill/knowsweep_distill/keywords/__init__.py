"""Extractors, which propose the spans of a question that may become its keywords."""
