# knowsweep writes its own run folder, so Hydra writes nothing.
defaults:
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
  - _self_

hydra:
  run: {dir: .}
  output_subdir: null
  help:
    app_name: knowsweep
