defaults: [local, _self_]

path: HuggingFaceTB/SmolLM2-1.7B-Instruct
max_tokens: 400      # each token of each reply in a batch takes 0.4 MB
