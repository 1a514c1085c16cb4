editor:
  depth: interval(0.3, 1.0)
  lr: tag(log, interval(1e-5, 1e-3))
  meta_lr: tag(log, interval(1e-5, 1e-3))
  edit_weight: tag(log, interval(0.05, 1.0))
