# Jin et al. 2020: the US questions, with four or five options.
defaults: [questions, _self_]

name: medqa
path: ${data}/medqa
