# Found by a search on MedCF's validation split; see docs/results.md.
depth: 0.303
span: 1
lr: 0.178
max_norm: 5.24
covariance_weight: 1550
covariance_tokens: 32000
