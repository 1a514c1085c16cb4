# Mihaylov et al. 2018.
name: openbookqa
path: ${data}/openbookqa
files: {train: null, valid: null, test: null}
answers: null
split: valid
limit: null
train_limit: null
train_seed: 0
valid_limit: null
