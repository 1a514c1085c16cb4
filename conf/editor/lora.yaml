_target_: knowsweep_editing.editors.lora.Lora
name: lora
rank: 24
alpha: 32
weights: all         # a named set, or a list of q, k, v, o, up, down, gate
lr: 1.0e-4
steps: 25
layers: null         # all
stop_token: true     # train the edit to end its answer
search_space:
  rank: choice(2, 8, 24, 32, 64, 128)
  alpha: choice(2, 8, 24, 32, 64, 128)
  weights: choice(qv, ko, attention, up, down, mlp, qv_up_down, qv_mlp, all)
  lr: tag(log, interval(2e-5, 2e-3))
