# A control: name vectors without GraphSAGE.
defaults: [cma, _self_]

name: names
nodes: names
