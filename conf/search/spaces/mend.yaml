editor:
  depth: interval(0.5, 1.0)
  lr: tag(log, interval(2e-5, 3e-4))
  meta_lr: tag(log, interval(1e-5, 2e-4))
  edit_weight: tag(log, interval(0.1, 1.0))
