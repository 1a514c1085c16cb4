defaults:
  - quiet_hydra
  - _self_
  - backbone: smollm2-135m
  - dataset: medcf
  - editor: medlasa
  - search: null
  - override hydra/sweeper: knowsweep

task: knowsweep_editing.task.EditingTask
out: null            # the run folder; runs/<date and time> by default
seed: 0
workers: null        # what the machine has
prompt_format: plain # plain, qa or chat
shard_cases: 32
metrics:
  fluency: true
  generation: true
wandb:
  mode: offline      # offline, online or disabled
  project: knowsweep
  entity: null
