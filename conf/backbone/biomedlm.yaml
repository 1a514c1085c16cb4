# Bolton et al. 2024.
defaults: [custom, _self_]

path: stanford-crfm/BioMedLM
weights: bin
