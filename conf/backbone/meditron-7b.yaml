defaults: [custom, _self_]

path: epfl-llm/meditron-7b
dtype: bf16
