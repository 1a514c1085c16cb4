# The authors' settings for GPT-J.
_target_: knowsweep_editing.editors.pmet.Pmet
name: pmet
layers: null         # `span` layers from `depth` up
depth: 0.11          # as a share of the backbone's layers
span: 6              # how many layers
prefixes: 5          # short texts by the backbone, put before the prompt
lr: 0.2              # of Adam on δ
steps: 30
stop_loss: 0.05      # a case stops once its loss is below this
predicted_weight: 0.1  # of the target's loss, once the model predicts the target
stop_kl: 0.01        # such a case stops when its KL is no higher
kl_weight: 1         # of the KL term after "<subject> is a"
weight_decay: 0.5    # of δ
max_norm: 0.75       # of δ, as a multiple of the output that it is added to
covariance_weight: 6000 # λ
covariance_tokens: 100000  # at least: a wide backbone gets more. 0 takes the identity
corpus: null         # a text file; by default the backbone writes its own
stop_token: true     # train the edit to end its answer
search_space:
  depth: interval(0.05, 0.7)
  span: choice(1, 3, 6)
  lr: tag(log, interval(0.05, 2.0))
  max_norm: tag(log, interval(0.5, 8.0))
  covariance_weight: tag(log, interval(100.0, 30000.0))
