# Found by a search on MedCF's validation split; see docs/results.md.
depth: 0.635
span: 1
lr: 6.33e-5
