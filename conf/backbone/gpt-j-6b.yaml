defaults: [custom, _self_]

path: EleutherAI/gpt-j-6b
dtype: bf16
weights: bin
