# The paper's baseline: the whole text encoder trains, under a dense head.
defaults: [cma, _self_]

name: finetuned
concepts: none
layers: 0
unfreeze: all
