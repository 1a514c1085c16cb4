defaults: [quiet_hydra, _self_]

edit: ???            # a saved edit
host: 127.0.0.1      # any address but loopback needs a token in KNOWSWEEP_TOKEN
port: 8000           # 0 takes a free one
max_tokens: 512      # the longest answer
backbone:            # as the file's manifest has them, unless given
  path: null
  dtype: null
  gpus: null
  architectures: null
