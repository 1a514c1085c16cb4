_target_: knowsweep_editing.editors.lora.Lora
name: lora
rank: 24
alpha: 32
weights: all         # a named set, or a list of q, k, v, o, up, down, gate
lr: 1.0e-4
steps: 25
layers: null         # all
stop_token: true
