editor:
  depth: interval(0.05, 0.95)
  span: choice(1, 2, 3)
  lr: tag(log, interval(5e-5, 5e-3))
