# Pal et al. 2022.
name: medmcqa
path: ${data}/medmcqa
files: {train: null, valid: null, test: null}
answers: null
split: valid
limit: null
train_limit: null
train_seed: 0
valid_limit: null
