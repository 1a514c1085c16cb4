# Himmelstein et al. 2017.
defaults: [sample, _self_]

name: hetionet
format: hetionet
path: ${data}/hetionet
