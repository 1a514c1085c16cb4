defaults: [custom, _self_]

path: Qwen/Qwen3-8B-Base
dtype: bf16
