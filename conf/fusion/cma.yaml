# Cross-modal attention (Shariatmadari et al. 2024).
name: cma
form: per_option     # or joint
layers: 1
heads: 8
head_width: null     # the text encoder's width, divided among the heads
dropout: 0.1
max_tokens: 512      # linking sees the whole question all the same
unfreeze: 0          # how many of the text encoder's top layers train, or all
question: true
concepts: linked     # linked, none or shuffled
neighbours: 0        # how many common neighbours of linked concepts to add
max_concepts: 200    # the option's come first, then the question's, then neighbours
roles: true          # tell the model where each concept came from, and whether it is negated
nodes: graph         # graph, subgraph or names
rewired: false
