# @package _global_
# Zhang et al. 2023: T5 outside medicine. CommonsenseQA publishes no test answers.
variant: null
save_model: false
experiment:
  grid:
    - student=sft,ftc
    - backbone=t5-base
    - demonstrations=general
    - keywords.vocabulary=general
    - seed=0,1,2
  variants:
    commonsenseqa: [dataset=commonsenseqa]
    openbookqa: [dataset=openbookqa, dataset.split=test]
  rows: student
  compare: ftc
  metrics: [accuracy, teacher_accuracy]
