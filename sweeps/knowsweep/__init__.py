"""Distributed experiment sweeps for putting medical knowledge into language models."""
