# Found by a search on MedCF's validation split; see docs/results.md.
depth: 0.175
lr: 0.725
max_norm: 2.82
prefixes: 5
covariance_tokens: 32000
