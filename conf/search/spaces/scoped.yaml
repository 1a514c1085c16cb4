editor:
  threshold: interval(0.1, 0.9)
  lr: tag(log, interval(0.05, 0.5))
  covariance_weight: tag(log, interval(10.0, 3000.0))
