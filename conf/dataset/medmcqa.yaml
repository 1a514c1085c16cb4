# Pal et al. 2022.
defaults: [questions, _self_]

name: medmcqa
path: ${data}/medmcqa
