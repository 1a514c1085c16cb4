path: Qwen/Qwen3-8B-Base
revision: null
dtype: bf16
weights: safetensors
architectures: null
batch_gb: null
cpus: 1
gpus: 1
