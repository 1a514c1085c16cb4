# @package _global_
defaults:
  - questions
  - _self_
  - override /fusion: cma

search:
  space:
    fusion:
      neighbours: choice(0,10,50)
      layers: choice(1,2,3)
      unfreeze: choice(0,1,2)
    training:
      lr: tag(log,interval(2e-5,1e-3))
training:
  backbone_lr: 5.0e-5
