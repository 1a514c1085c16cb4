"""What ROME and MEMIT share: contexts, the δ optimiser, the covariance pass and the solver."""
