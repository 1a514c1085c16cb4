# The names and aliases of `graph`.
defaults: [phrases, _self_]

extractor: graph
