# @package _global_
# Zhang et al. 2023: three random subsets of each size.
save_model: false
experiment:
  grid:
    - dataset.train_limit=100,200,500
    - student=sft,ftc
    - seed=0,1,2
    - dataset.split=test
    - dataset.train_seed=\${seed}
  rows: student
  compare: ftc
  metrics: [accuracy, teacher_accuracy]
