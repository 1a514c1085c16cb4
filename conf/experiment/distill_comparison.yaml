# @package _global_
# Zhang et al. 2023: the teacher alone (teacher_accuracy), SFT, FTC and FTCR.
save_model: false
experiment:
  grid:
    - student=sft,ftc,ftcr
    - seed=0,1,2
    - dataset.split=test
  rows: student
  compare: ftc
  metrics: [accuracy, teacher_accuracy, teacher_abstention, privacy_budget]
