# Vilares and Gómez-Rodríguez 2019.
defaults: [questions, _self_]

name: headqa
path: ${data}/headqa
