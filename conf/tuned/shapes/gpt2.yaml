model_type: gpt2
n_layer: 12
n_embd: 768
