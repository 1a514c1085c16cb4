# Xu et al., CIKM 2024, on MedFE.
rank: 24
alpha: 32
weights: [up, down]
lr: 5.0e-5
steps: 40
