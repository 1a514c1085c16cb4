name: zsre
path: null           # your copy, in any of its published layouts
split: valid
limit: null
instruction: ""
max_target_tokens: 200
