prompt_format: plain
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
  name: medcf
  path: data
  split: valid
  limit: null
  instruction: ''
  max_target_tokens: 200
  url: https://raw.githubusercontent.com/quqxui/MedLaSA/6cc1ec1703103454be393dac066e86b5cb0b0a9b/MedCF
  checksums:
    train: 55a780c14d7709b39ea73548ebff434062165b66df5bcd554a6013237da2336c
    valid: 5f86243108eb3406144ef898c7b299b132b749d1720bafd296b627ba8a3245fc
    test: 6c14f471352dab5af72322e12652580904f1ccc9327d6fba62338bf23c40a243
editor:
  _target_: knowsweep_editing.editors.ft.FineTuning
  name: ft
  layers: null
  depth: 0.72
  span: 3
  lr: 0.000245
  steps: 1
  stop_loss: 0.01
  weight_decay: 0
  bound: null
  stop_token: true
out: run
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
cluster:
  kind: local
