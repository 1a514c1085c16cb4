# The literal reading of the paper: one sequence, one subgraph and an n-way head.
defaults: [cma, _self_]

name: joint
form: joint
nodes: subgraph
roles: false
