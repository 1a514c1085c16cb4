model_type: llama
num_hidden_layers: 32
hidden_size: 4096
