defaults: [custom, _self_]

path: meta-llama/Llama-3.1-8B
dtype: bf16
