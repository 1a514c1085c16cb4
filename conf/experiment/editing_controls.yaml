# @package _global_
# Whether MedLaSA's traces help: beside LoRA and its own profiles shuffled, each with the same search.
variant: null
experiment:
  grid:
    - backbone=smollm2-360m-instruct
    - search=auto
    - search.trials=12
    - dataset.limit=32
  variants:
    medlasa: [editor=medlasa, editor.traced=statement]
    shuffled: [editor=medlasa, editor.traced=statement, editor.shuffle_profile=true]
    lora: [editor=lora]
  metrics: [generated_hmean, generated_efficacy, generated_generality, generated_locality, avg, traces_with_signal]
  compare_all: true
