# Huang et al. 2024.
name: hallueditbench
path: null           # your copy, as published
split: valid
limit: null
instruction: ""
max_target_tokens: 200
