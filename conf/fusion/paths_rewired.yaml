# @package _global_
# A control: the path model on edges rewired at random, with every degree kept.
defaults: [paths, _self_]

fusion:
  name: paths_rewired
  rewired: true
