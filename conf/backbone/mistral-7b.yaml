defaults: [custom, _self_]

path: mistralai/Mistral-7B-v0.3
dtype: bf16
