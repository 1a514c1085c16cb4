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
  _target_: knowsweep_editing.editors.rome.Memit
  name: memit
  layers: null
  depth: 0.381595321067642
  prefixes: 0
  lr: 0.10084124294180188
  steps: 1
  stop_loss: 0.05
  kl_weight: 0.0625
  weight_decay: 0.001
  max_norm: 7.973346362317959
  covariance_tokens: 0
  corpus: null
  stop_token: true
  span: 1
  covariance_weight: 3731.38510985585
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
