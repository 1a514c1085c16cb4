# The best of a small grid on MedCF's validation split; see docs/results.md.
depth: 0.25
span: 1
lr: 1.0
steps: 20
max_norm: 4
covariance_weight: 450
covariance_tokens: 8000
