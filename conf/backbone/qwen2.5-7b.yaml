defaults: [custom, _self_]

path: Qwen/Qwen2.5-7B
dtype: bf16
