# Hendrycks et al. 2020: professional medicine.
defaults: [questions, _self_]

name: mmlu
path: ${data}/mmlu
files:
  train: dev/professional_medicine_dev.csv
  valid: val/professional_medicine_val.csv
  test: test/professional_medicine_test.csv
