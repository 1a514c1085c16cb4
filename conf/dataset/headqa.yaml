# Vilares and Gómez-Rodríguez 2019.
name: headqa
path: ${data}/headqa
files: {train: null, valid: null, test: null}
answers: null
split: valid
limit: null
train_limit: null
train_seed: 0
valid_limit: null
