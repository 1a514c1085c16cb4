# The disease graph, Hetionet and HPO as one graph.
defaults:
  - ddb
  - hetionet@merged.hetionet
  - hpo@merged.hpo
  - _self_

name: medical
