# Found by a search on MedCF's validation split; see docs/results.md.
rank: 2
alpha: 64
weights: qv_mlp
lr: 7.1e-5
