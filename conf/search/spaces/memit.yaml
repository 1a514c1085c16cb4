defaults: [rome, _self_]

editor:
  span: choice(1, 3, 5)
  covariance_weight: tag(log, interval(100.0, 30000.0))
