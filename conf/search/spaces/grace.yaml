editor:
  depth: interval(0.1, 0.9)
  radius: tag(log, interval(0.05, 1.0))
  lr: tag(log, interval(0.1, 5.0))
