_target_: knowsweep_editing.editors.grace.Grace
name: grace
layers: null         # the one at `depth`
depth: 0.85          # as a share of the backbone's layers
radius: 0.1          # of a new key, as a share of its norm
lr: 1.0
steps: 50
stop_loss: 0.01      # a case stops once its loss is below this
stop_token: true     # train the edit to end its answer
search_space:
  depth: interval(0.1, 0.9)
  radius: tag(log, interval(0.05, 1.0))
  lr: tag(log, interval(0.1, 5.0))
