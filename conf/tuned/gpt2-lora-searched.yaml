# Found by a search on MedCF's validation split; see docs/results.md.
rank: 32
alpha: 24
weights: mlp
lr: 1.03e-4
