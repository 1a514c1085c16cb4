# @package _global_
# Xu et al., CIKM 2024: MedLaSA without scaled rank (sr), scaled alpha (sa) or both.
variant: null
experiment:
  grid: [editor=medlasa, dataset=medfe]
  variants:
    all: [editor.weights=all]
    all_without_sr: [editor.weights=all, editor.scale_rank=false]
    all_without_sa: [editor.weights=all, editor.scale_alpha=false]
    all_without_either: [editor.weights=all, editor.scale_rank=false, editor.scale_alpha=false]
    mlp: [editor.weights=mlp]
    mlp_without_sr: [editor.weights=mlp, editor.scale_rank=false]
    mlp_without_sa: [editor.weights=mlp, editor.scale_alpha=false]
    attention: [editor.weights=attention]
    attention_without_sr: [editor.weights=attention, editor.scale_rank=false]
    attention_without_sa: [editor.weights=attention, editor.scale_alpha=false]
  metrics: [avg, efficacy, generality, locality, fluency]
