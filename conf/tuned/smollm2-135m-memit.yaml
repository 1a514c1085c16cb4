# Found by a search on MedCF's validation split; see docs/results.md.
depth: 0.25
span: 5
lr: 1.94
max_norm: 0.9
covariance_weight: 452
covariance_tokens: 32000
