"""Asking a chat model: one on this machine, or an OpenAI-compatible endpoint."""
