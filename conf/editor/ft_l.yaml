# Meng et al. 2022: fine-tuning within a bound, with every target token scored at the prompt's last position.
_target_: knowsweep_editing.editors.ft.FineTuning
name: ft_l
layers: null         # `span` layers from `depth` up
depth: 0.0           # as a share of the backbone's layers
span: 1              # how many layers
lr: 5.0e-4
steps: 25
stop_loss: 0.01      # a case stops once its loss is below this
weight_decay: 0      # of the change
bound: 2.0e-3        # on the change of any one element
objective: last_token
stop_token: false    # train the edit to end its answer
search_space:
  depth: interval(0.0, 0.95)
  lr: tag(log, interval(5e-5, 5e-3))
  bound: tag(log, interval(1e-4, 1e-2))
