# Found by a search on MedCF's validation split; see docs/results.md.
depth: 0.72
span: 3
lr: 2.45e-4
