# Bolton et al. 2024.
path: stanford-crfm/BioMedLM
revision: null
dtype: fp32
weights: bin
architectures: null
batch_gb: null
cpus: 1
gpus: 1
