_target_: knowsweep_editing.editors.scoped.Scoped
name: scoped
threshold: 0.5       # how sure the scope must be that an input belongs to an edit
train_cases: 1000
encoder:
  path: sentence-transformers/all-MiniLM-L6-v2
lr: 0.1              # as a share of the last hidden state's size
steps: 10
stop_loss: 0.01
covariance_weight: 30
covariance_tokens: 0 # the identity, or at least this many tokens for a covariance
stop_token: true
search_space:
  threshold: interval(0.1, 0.9)
  lr: tag(log, interval(0.05, 0.5))
  covariance_weight: tag(log, interval(10.0, 3000.0))
