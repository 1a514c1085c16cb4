# Found by a search on MedCF's validation split; see docs/results.md.
depth: 0.508
radius: 0.0884
lr: 4.98
steps: 25
