# For a GPU with 24 GB or more.
defaults: [local, _self_]

path: Qwen/Qwen3-8B
dtype: bf16
batch: 64
