model_type: llama
num_hidden_layers: 40
hidden_size: 5120
