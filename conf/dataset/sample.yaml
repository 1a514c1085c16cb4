# A few counterfactual edits that ship with the package.
name: sample
path: null           # a folder of splits, or one file, to read instead
split: valid
limit: null
instruction: ""      # a fixed opening of the prompts
max_target_tokens: 200
