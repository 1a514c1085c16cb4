defaults: [quiet_hydra, _self_]

edit: ???            # a saved edit
prompt: null         # one or a list; the edit's own by default
max_tokens: 200
backbone:            # as the edit's manifest has them, unless given
  path: null
  dtype: null
  gpus: null
  architectures: null
