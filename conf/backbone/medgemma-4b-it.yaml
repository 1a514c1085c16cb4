path: google/medgemma-4b-it
revision: null
dtype: bf16          # it overflows in fp16
weights: safetensors
architectures: null
batch_gb: null
cpus: 1
gpus: 1
