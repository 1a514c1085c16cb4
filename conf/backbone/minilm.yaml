path: sentence-transformers/all-MiniLM-L6-v2
revision: null
dtype: fp32
weights: safetensors
architectures: null
batch_gb: null
cpus: 1
gpus: 1
