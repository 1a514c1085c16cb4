# Talmor et al. 2019.
defaults: [questions, _self_]

name: commonsenseqa
path: ${data}/commonsenseqa
