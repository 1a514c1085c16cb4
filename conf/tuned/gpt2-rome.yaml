# Found by a search on MedCF's validation split; see docs/results.md.
depth: 0.514
lr: 0.934
max_norm: 2.29
prefixes: 5
covariance_tokens: 32000
