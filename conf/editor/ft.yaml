_target_: knowsweep_editing.editors.ft.FineTuning
name: ft
layers: null         # `span` layers from `depth` up
depth: 0.66          # as a share of the backbone's layers
span: 1              # how many layers
lr: 5.0e-4
steps: 25
stop_loss: 0.01      # a case stops once its loss is below this
weight_decay: 0      # of the change
bound: null          # on the change of any one element
objective: each_token  # or last_token, as ft_l
stop_token: true     # train the edit to end its answer
search_space:
  depth: interval(0.05, 0.95)
  span: choice(1, 2, 3)
  lr: tag(log, interval(5e-5, 5e-3))
