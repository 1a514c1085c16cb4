# What every task's primary config starts from.
defaults:
  - quiet_hydra
  - _self_
  - cluster: local
  - search: null
  - experiment: null
  - override hydra/sweeper: knowsweep

task: ???
out: null            # the run folder; runs/<date and time> by default
seed: 0
workers: null        # what the machine or cluster has
limits:
  job_minutes: null  # for one shard or batch of artefacts, loading included
  worker_deaths: 3   # on one job, before its trial fails
  same_failures: 5   # in a row, before the sweep stops
wandb:
  mode: offline      # offline, online or disabled
  project: knowsweep
  entity: null
  group: null        # the run folder's name by default
  tags: []
  best_edit: false   # also send the best trial's weight updates, as an artifact
  cases: false       # also send each case's record, prompts and answers included
  host: false        # also send the driver's host name and platform
  patience_seconds: 30  # how long a finished sweep waits on a server that takes nothing
