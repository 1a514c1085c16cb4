# Yasunaga et al. 2022.
defaults: [custom, _self_]

path: michiyasunaga/BioLinkBERT-large
weights: bin
