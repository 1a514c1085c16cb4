"""Pretrained models: finding, loading and placing them, packed passes and generation."""
