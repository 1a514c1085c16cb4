# Lee et al. 2020.
defaults: [custom, _self_]

path: dmis-lab/biobert-v1.1
weights: bin
