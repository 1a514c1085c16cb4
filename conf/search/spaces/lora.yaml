editor:
  rank: choice(2, 8, 24, 32, 64, 128)
  alpha: choice(2, 8, 24, 32, 64, 128)
  weights: choice(qv, ko, attention, up, down, mlp, qv_up_down, qv_mlp, all)
  lr: tag(log, interval(2e-5, 2e-3))
