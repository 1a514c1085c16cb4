# @package _global_
# Meng et al., NeurIPS 2022, Table 5: CounterFact on GPT-2 Medium, with the authors' settings.
variant: null
experiment:
  grid:
    - backbone=gpt2-medium
    - dataset=counterfact
    - dataset.limit=100
    - metrics.generation=false
    - metrics.fluency=false
  variants:
    unedited: [editor=none]
    ft_l: [editor=ft_l, "editor.layers=[0]"]
    rome:
      - editor=rome
      - editor.layers=[8]
      - editor.steps=19  # the authors' 20 passes make 19 updates
      - editor.weight_decay=0.5
      - editor.max_norm=3
      - editor.stop_token=false
  metrics: [score, es, ps, ns, fluency]
  intervals: [es, ps, ns]
