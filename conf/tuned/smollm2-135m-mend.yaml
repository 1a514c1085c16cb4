# Found by a search on MedCF's validation split; see docs/results.md.
depth: 0.755
lr: 3.35e-5
meta_lr: 1.99e-4
edit_weight: 0.431
meta_steps: 160
meta_batch: 4
train_cases: 200
valid_cases: 24
validate_every: 40
