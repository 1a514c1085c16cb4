path: openai-community/gpt2-medium
revision: null
dtype: fp32
weights: safetensors
architectures: null
batch_gb: null
cpus: 1
gpus: 1
