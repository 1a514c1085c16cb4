# Yasunaga et al. 2022.
path: michiyasunaga/BioLinkBERT-base
revision: null
dtype: fp32
weights: bin
architectures: null
batch_gb: null
cpus: 1
gpus: 1
