path: ???            # a hub id or a folder
revision: null
dtype: fp32          # fp32, bf16 or fp16
weights: safetensors # or bin, for a model that is published only as pickled weights
architectures: null  # a YAML file of further module maps
batch_gb: null       # memory for one batch; by default what a GPU has free, or up to 6 on a CPU
cpus: 1
gpus: 1
