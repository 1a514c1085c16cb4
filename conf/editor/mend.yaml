_target_: knowsweep_editing.editors.mend.Mend
name: mend
layers: null         # `span` layers from `depth` up
depth: 1.0           # as a share of the backbone's layers
span: 3              # how many layers
rank: 128            # of the networks' layers
lr: 1.0e-4           # the edit's step size, before it is learnt
meta_lr: 5.0e-5
meta_steps: 500
meta_batch: 8
edit_weight: 0.1     # of the loss on a rephrase, beside the KL on a locality probe
validate_every: 50   # steps of meta-training
patience: 4          # validations without a gain
train_cases: 1000
valid_cases: 32
stop_token: true     # train the edit to end its answer
search_space:
  depth: interval(0.5, 1.0)
  lr: tag(log, interval(2e-5, 3e-4))
  meta_lr: tag(log, interval(1e-5, 2e-4))
  edit_weight: tag(log, interval(0.1, 1.0))
