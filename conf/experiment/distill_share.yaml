# @package _global_
# Zhang et al. 2023: accuracy against the privacy budget.
save_model: false
experiment:
  grid:
    - keywords.share=0.25,0.5,0.75,1.0
    - dataset.split=test
  rows: keywords.share
  metrics: [accuracy, teacher_accuracy, privacy_budget]
  figure: curve
  x: privacy_budget
