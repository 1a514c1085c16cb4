path: mistralai/Mistral-7B-v0.3
revision: null
dtype: bf16
weights: safetensors
architectures: null
batch_gb: null
cpus: 1
gpus: 1
