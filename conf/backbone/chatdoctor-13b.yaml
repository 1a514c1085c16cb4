path: ???            # your copy, saved as safetensors
revision: null
dtype: fp16
weights: safetensors
architectures: null
batch_gb: null
cpus: 1
gpus: 1
