# Talmor et al. 2019.
name: commonsenseqa
path: ${data}/commonsenseqa
files: {train: null, valid: null, test: null}
answers: null
split: valid
limit: null
train_limit: null
train_seed: 0
valid_limit: null
