# @package _global_
# A control: the path model without the graph.
defaults: [paths, _self_]

fusion:
  name: paths_text_only
  hops: null
