"""Search spaces, samplers, objectives and studies. This is the only package that knows Optuna."""
