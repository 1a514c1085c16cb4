# MEMIT's settings, and the best of a small grid on MedCF's validation split; see docs/results.md.
depth: 0.25
lr: 1.94
max_norm: 0.9
ridge: 1
covariance_tokens: 32000
