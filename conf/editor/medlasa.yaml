_target_: knowsweep_editing.editors.medlasa.MedLasa
name: medlasa
rank: 24             # r_o
alpha: 32            # α_o
weights: all         # a named set, or a list of q, k, v, o, up, down, gate
lr: 1.0e-4
steps: 25
layers: null         # all
stop_token: true     # train the edit to end its answer
floor: 0.5           # no layer gets less than this share of rank and alpha
profile_cases: 32    # validation prompts whose traces set the ranks, or all
scale_rank: true     # false gives every layer r_o
scale_alpha: true    # false gives every layer α_o
random_profile: null # a number draws the profiles at random, in place of traces
shuffle_profile: false # a control that deals each profile's shares to other layers
traced: next_token   # or statement: the word of the model's own answer that states the fact
tracing: fast        # fast or exact
isolation: window    # window or sever; this and the next three are those of `knowsweep trace`
window: 10
noise: 3.0
noise_samples: 10
search_space:
  rank: choice(2, 8, 24, 32, 64, 128)
  alpha: choice(2, 8, 24, 32, 64, 128)
  weights: choice(qv, ko, attention, up, down, mlp, qv_up_down, qv_mlp, all)
  lr: tag(log, interval(2e-5, 2e-3))
