# @package _global_
# A control: option words, surface features and single edges.
defaults: [paths, _self_]

fusion:
  name: linear
  hops: 1
  nearest: 0
