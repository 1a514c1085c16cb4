# A few multiple-choice questions that ship with the package.
name: questions
path: null           # a folder of splits, or one file, to read instead
files: {train: null, valid: null, test: null}  # within path, where their names do not tell
answers: null        # letter, text, from_0 or from_1, where a file leaves it open
split: valid
limit: null          # questions to score
train_limit: null
train_seed: 0        # draws another subset under train_limit
valid_limit: null    # questions that decide when to stop
