_target_: knowsweep_editing.editors.locft.LocFt
name: locft
layers: null         # `span` layers from `depth` up
depth: 0.69          # as a share of the backbone's layers
span: 1              # how many layers
lr: 5.0e-4
steps: 25            # epochs, at most
batch: 100
stop_loss: 0.01      # a batch below this makes no step
stop_token: true     # train the edit to end its answer
search_space:
  depth: interval(0.05, 0.95)
  lr: tag(log, interval(1e-4, 1e-2))
