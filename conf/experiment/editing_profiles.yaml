# @package _global_
# Xu et al., CIKM 2024: layer profiles drawn at random five times, flat, and from traces.
variant: null
experiment:
  grid: [editor=medlasa, dataset=medfe]
  variants:
    random/1: [editor.random_profile=1]
    random/2: [editor.random_profile=2]
    random/3: [editor.random_profile=3]
    random/4: [editor.random_profile=4]
    random/5: [editor.random_profile=5]
    fixed: [editor.scale_rank=false, editor.scale_alpha=false]
    medlasa: []
  metrics: [avg, efficacy, generality, locality]
  figure: bars
