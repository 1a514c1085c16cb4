# @package _global_
# Xu et al., CIKM 2024: MedLaSA's scores against its largest alpha.
experiment:
  grid: [editor=medlasa, dataset=medfe, "editor.alpha=2,8,24,32,64,128"]
  rows: editor.alpha
  metrics: [avg, efficacy, generality, locality]
  figure: curve
