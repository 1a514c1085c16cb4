model_type: llama
num_hidden_layers: 30
hidden_size: 576
