path: meta-llama/Llama-3.1-8B
revision: null
dtype: bf16
weights: safetensors
architectures: null
batch_gb: null
cpus: 1
gpus: 1
