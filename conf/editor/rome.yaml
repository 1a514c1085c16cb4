_target_: knowsweep_editing.editors.rome.Rome
name: rome
layers: null         # the one at `depth`
depth: 0.17          # as a share of the backbone's layers
prefixes: 20
lr: 0.5
steps: 25
stop_loss: 0.05
kl_weight: 0.0625
weight_decay: 0.001
max_norm: 4
covariance_tokens: 100000  # at least: a wide backbone gets more. 0 takes the identity
corpus: null         # a text file; by default the backbone writes its own
stop_token: true
search_space:
  depth: interval(0.05, 0.7)
  lr: tag(log, interval(0.05, 2.0))
  max_norm: tag(log, interval(0.5, 8.0))
