"""Answering questions from text plus a knowledge graph."""
