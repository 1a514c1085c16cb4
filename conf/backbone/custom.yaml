path: ???            # a hub id or a folder
revision: null
dtype: fp32          # fp32, bf16 or fp16
architectures: null  # a YAML file of further module maps
batch_gb: null       # memory for one batch; 3 on a CPU, most of what is free on a GPU
cpus: 1
gpus: 1
