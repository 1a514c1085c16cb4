"""Causal tracing (Meng et al. 2022): which layers carry what a model knows of a subject."""
