"""Measuring edits: what the model says, each case's scores, a trial's metrics, and drift."""
