# @package _global_
# Xu et al., CIKM 2024: MedLaSA's scores against its largest rank.
experiment:
  grid: [editor=medlasa, dataset=medfe, "editor.rank=2,8,24,32,64,128"]
  rows: editor.rank
  metrics: [avg, efficacy, generality, locality]
  figure: curve
