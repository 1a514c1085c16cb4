# @package _global_
# Cross-modal attention against each control, over three seeds.
save_model: false
experiment:
  grid:
    - fusion=cma,text_only,finetuned,names,shuffled,rewired,options_only
    - seed=0,1,2
    - dataset.split=test
  rows: fusion
  compare: cma
  metrics: [accuracy, graph_reliance, comprehensiveness_gain, sufficiency_gain]
