"""Explanations of answers by attention, and tests of how faithful they are."""
