# @package _global_
# Xu et al., CIKM 2024: the six editors. Each backbone and dataset gets a table.
experiment:
  grid:
    - dataset=medcf,medfe
    - editor=ft,lora,mend,rome,memit,medlasa
    - dataset.split=test
  rows: editor
  metrics: [avg, efficacy, generality, locality_td, locality_em, locality_ss, locality_ts, locality_ct, fluency]
