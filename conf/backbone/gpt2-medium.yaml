defaults: [custom, _self_]

path: openai-community/gpt2-medium
