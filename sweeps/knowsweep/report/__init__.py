"""Turns results into tables, charts, pages and statistics."""
