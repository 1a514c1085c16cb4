defaults:
- sweep
- _self_
prompt_format: auto
mode: single
sequence:
  step: 1
  checkpoints: 5
drift:
  text: null
  passages: 32
  questions: null
  question_limit: 100
shard_cases: 32
save_edits: false
metrics:
  fluency: false
  generation: false
task: knowsweep_editing.task.EditingTask
backbone:
  path: model
  revision: null
  dtype: fp32
  weights: safetensors
  architectures: null
  batch_gb: null
  cpus: 1
  gpus: 1
dataset:
  name: sample
  path: null
  split: valid
  limit: 1
  instruction: ''
  max_target_tokens: 200
  hold_out:
  - test
editor:
  _target_: knowsweep_editing.editors.lora.Lora
  name: lora
  rank: 24
  alpha: 128
  weights: down
  lr: 9.342632615042599e-05
  steps: 1
  layers: null
  stop_token: true
out: null
seed: 0
workers: null
limits:
  job_minutes: null
  worker_deaths: 3
  same_failures: 5
wandb:
  mode: disabled
  project: knowsweep
  entity: null
  cases: false
  host: false
  patience_seconds: 30
search: null
