"""Gives the engine its workers, on this machine, a Ray cluster or Slurm."""
