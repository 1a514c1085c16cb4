path: EleutherAI/gpt-j-6b
revision: null
dtype: bf16
weights: bin
architectures: null
batch_gb: null
cpus: 1
gpus: 1
