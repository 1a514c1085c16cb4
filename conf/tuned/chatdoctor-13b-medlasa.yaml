# Xu et al., CIKM 2024, on MedCF.
rank: 24
alpha: 32
weights: qv_up_down
lr: 1.0e-5
steps: 70


tracing: exact
