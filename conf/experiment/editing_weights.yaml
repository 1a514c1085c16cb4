# @package _global_
# Xu et al., CIKM 2024: MedLaSA on each of the nine sets of editable weights.
experiment:
  grid:
    - editor=medlasa
    - dataset=medfe
    - editor.weights=qv,ko,attention,up,down,mlp,qv_up_down,qv_mlp,all
  rows: editor.weights
  metrics: [avg, efficacy, generality, locality]
  figure: bars
