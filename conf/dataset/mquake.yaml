# Zhong et al. 2023.
name: mquake
path: null           # your copy, as published
split: valid
limit: null
instruction: ""
max_target_tokens: 200
