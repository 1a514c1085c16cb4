defaults: [quiet_hydra, _self_]

edit: ???            # a saved edit
format: peft         # peft or merged
out: ???             # a new folder
cases: null          # a file of edits with rephrases and other probes, to score the export on
limit: 100           # how many edits are scored; 0 scores none
backbone:            # as the edit's manifest has them, unless given
  path: null
  dtype: null
  gpus: null
  architectures: null
