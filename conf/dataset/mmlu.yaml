# Hendrycks et al. 2020: professional medicine.
name: mmlu
path: ${data}/mmlu
files:
  train: dev/professional_medicine_dev.csv
  valid: val/professional_medicine_val.csv
  test: test/professional_medicine_test.csv
answers: null
split: valid
limit: null
train_limit: null
train_seed: 0
valid_limit: null
