# Mihaylov et al. 2018.
defaults: [questions, _self_]

name: openbookqa
path: ${data}/openbookqa
