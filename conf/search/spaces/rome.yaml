editor:
  depth: interval(0.05, 0.7)
  lr: tag(log, interval(0.05, 2.0))
  max_norm: tag(log, interval(0.5, 8.0))
