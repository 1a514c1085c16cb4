_target_: knowsweep_editing.editors.rome.Rome
name: rome
layers: null         # the one at `depth`
depth: 0.17          # as a share of the backbone's layers
prefixes: 20         # short texts by the backbone, put before the prompt
lr: 0.5              # of Adam on δ
steps: 25
stop_loss: 0.05      # a case stops once its loss is below this
kl_weight: 0.0625    # of the KL term after "<subject> is a"
weight_decay: 0.001  # of δ
max_norm: 4          # of δ, as a multiple of the output that it is added to
covariance_tokens: 100000  # at least: a wide backbone gets more. 0 takes the identity
corpus: null         # a text file; by default the backbone writes its own
stop_token: true     # train the edit to end its answer
search_space:
  depth: interval(0.05, 0.7)
  lr: tag(log, interval(0.05, 2.0))
  max_norm: tag(log, interval(0.5, 8.0))
