"""The run folder: its manifest, its trials, its report and its W&B runs."""
