"""The stacked optimiser and its losses."""
