"""Saved edits, and their export."""
