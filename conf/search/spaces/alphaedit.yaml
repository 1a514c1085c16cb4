defaults: [rome, _self_]

editor:
  span: choice(1, 3, 5)
  null_threshold: tag(log, interval(0.01, 0.5))
  ridge: tag(log, interval(0.1, 100.0))
