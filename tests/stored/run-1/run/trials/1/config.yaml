task: knowsweep_editing.task.EditingTask
out: run
seed: 0
workers: null
prompt_format: plain
shard_cases: 6
metrics:
  fluency: false
  generation: false
wandb:
  mode: disabled
  project: knowsweep
  entity: null
backbone:
  path: model
  revision: null
  dtype: fp32
  architectures: null
  batch_gb: null
  cpus: 1
  gpus: 1
dataset:
  name: sample
  path: null
  split: valid
  limit: 8
  instruction: ''
  max_target_tokens: 200
editor:
  _target_: knowsweep_editing.editors.lora.Lora
  name: lora
  rank: 2
  alpha: 2
  weights: ko
  lr: 0.00024770661608577543
  steps: 2
  layers: null
  stop_token: true
search:
  trials: 3
  startup_trials: 6
  objective: avg
  space:
    editor:
      rank: choice(2, 8, 24, 32, 64, 128)
      alpha: choice(2, 8, 24, 32, 64, 128)
      weights: choice(qv, ko, attention, up, down, mlp, qv_up_down, qv_mlp, all)
      lr: tag(log, interval(2e-5, 2e-3))
  select:
    dataset:
      split: valid
  final:
    dataset:
      split: test
      limit: 8
