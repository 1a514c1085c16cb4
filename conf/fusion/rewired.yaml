# A control: edges rewired at random, with every degree kept.
defaults: [cma, _self_]

name: rewired
rewired: true
