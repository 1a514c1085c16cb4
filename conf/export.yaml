defaults: [quiet_hydra, _self_]

edit: ???            # a saved edit
format: peft         # peft or merged
out: ???             # a new folder
backbone:            # for a merged model; as the edit's manifest has them, unless given
  path: null
  architectures: null
