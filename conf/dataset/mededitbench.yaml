# From the paper "Beyond Memorization".
name: mededitbench
path: null           # your copy, as published
split: valid
limit: null
instruction: ""
max_target_tokens: 200
