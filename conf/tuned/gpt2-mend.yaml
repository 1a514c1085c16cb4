# Found by a search on MedCF's validation split; see docs/results.md.
depth: 0.652
lr: 1.76e-4
meta_lr: 1.91e-5
edit_weight: 0.101
meta_steps: 100
meta_batch: 4
train_cases: 200
valid_cases: 24
validate_every: 25
