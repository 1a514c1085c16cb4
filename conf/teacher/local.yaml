kind: local
path: ???            # a hub id or a folder
revision: null
dtype: fp32
max_tokens: 1000
batch: 32
