# @package _global_
# Zhang et al. 2023: each student is trained on one dataset, and answers all four.
defaults:
  - /dataset@transfer.medqa: medqa
  - /dataset@transfer.headqa: headqa
  - /dataset@transfer.medmcqa: medmcqa
  - /dataset@transfer.mmlu: mmlu
  - _self_

transfer:
  medqa: {split: test}
  headqa: {split: test}
  medmcqa: {split: valid}
  mmlu: {split: test}
save_model: false
experiment:
  grid:
    - dataset=medqa,headqa,medmcqa
    - student=sft,ftc
  rows: student
  metrics: [accuracy_medqa, accuracy_headqa, accuracy_medmcqa, accuracy_mmlu]
