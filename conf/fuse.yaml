defaults:
  - training
  - _self_
  - backbone: minilm
  - dataset: questions
  - graph: sample
  - linker: embedding
  - fusion: paths
  - sweep

training:            # for cma; fusion=paths has its own
  epochs: 30
  batch: 32
  warmup_steps: 100
  weight_decay: 0.01
graph_encoder:
  lr: 1.0e-3
  steps: 2000
  batch: 1024        # edges
  negatives: 32
  fan_out: [15, 10]
  check_every: 100   # steps between validations
  patience: 3        # validations without a better MRR
  ranked_edges: 2000 # at most this many of each held-out part are ranked
  held_out_nodes: 0.02
  seed: 0            # apart from `seed`, so that repeats share one encoder
explain:
  questions: 256     # the first that are scored; their explanations are tested
  pictures: 4
task: knowsweep_fusion.task.FusionTask
