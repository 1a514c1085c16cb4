# The disease graph of QA-GNN (Yasunaga et al. 2021).
defaults: [sample, _self_]

name: ddb
format: ddb
path: ${data}/ddb
