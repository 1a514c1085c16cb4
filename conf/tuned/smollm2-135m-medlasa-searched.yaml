# Found by a search on MedCF's validation split; see docs/results.md.
rank: 2
alpha: 2
weights: up
lr: 1.7e-3
