"""MEND's networks and their meta-training."""
