# @package _global_
# The path model against each control. Its loss is convex, so one seed is enough.
save_model: false
experiment:
  grid:
    - fusion=paths,paths_text_only,paths_rewired,linear
    - dataset.split=test
  rows: fusion
  compare: paths
  metrics: [accuracy, graph_reliance, graph_flips, linked_options, empty_inputs]
