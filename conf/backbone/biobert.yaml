# Lee et al. 2020.
path: dmis-lab/biobert-v1.1
revision: null
dtype: fp32
weights: bin
architectures: null
batch_gb: null
cpus: 1
gpus: 1
