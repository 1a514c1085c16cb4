_target_: knowsweep_editing.editors.anyedit.AnyEdit
name: anyedit
layers: null         # `span` layers from `depth` up
depth: 0.14          # as a share of the backbone's layers
span: 5              # how many layers
chunk_tokens: 40     # each chunk has a δ of its own
lr: 0.5              # of Adam on δ
steps: 25
stop_loss: 0.01      # a case stops once its loss is below this
weight_decay: 0.001  # of δ
max_norm: 4          # of δ, as a multiple of the output that it is added to
covariance_weight: 15000 # λ
covariance_tokens: 100000  # at least: a wide backbone gets more. 0 takes the identity
corpus: null         # a text file; by default the backbone writes its own
stop_token: true     # train the edit to end its answer
search_space:
  depth: interval(0.05, 0.7)
  lr: tag(log, interval(0.05, 2.0))
  span: choice(1, 3, 5)
  covariance_weight: tag(log, interval(10.0, 30000.0))
