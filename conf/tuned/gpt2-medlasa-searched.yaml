# Found by a search on MedCF's validation split; see docs/results.md.
rank: 24
alpha: 24
weights: all
lr: 8.18e-5
