# @package _global_
# Each editor gets the same search on the validation split. Its winner is scored on the test split with three seeds.
experiment:
  grid:
    - editor=ft,lora,rome,memit
    - search=auto
    - search.trials=12
    - search.defaults_first=true
    - search.repeats=3
    - dataset.limit=32
    - measure_bytes=true
  rows: editor
  metrics:
    - generated_hmean
    - generated_efficacy
    - generated_generality
    - generated_locality
    - avg
    - before_use
    - use
    - prompted_use
    - seconds_a_case
    - bytes
  compare_all: true
