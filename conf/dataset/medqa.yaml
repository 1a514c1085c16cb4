# Jin et al. 2020: the US questions, with four or five options.
name: medqa
path: ${data}/medqa
files: {train: null, valid: null, test: null}
answers: null
split: valid
limit: null
train_limit: null
train_seed: 0
valid_limit: null
