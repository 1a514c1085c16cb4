# Zhang et al. 2024.
name: wikibio
path: null           # your copy, as published
split: valid
limit: null
instruction: ""
max_target_tokens: 200
