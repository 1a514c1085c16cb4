_target_: knowsweep_editing.editors.medlasa.MedLasa
name: medlasa
rank: 24
alpha: 32
weights: all         # a named set, or a list of q, k, v, o, up, down, gate
lr: 1.0e-4
steps: 25
layers: null         # all
stop_token: true
floor: 0.5           # no layer gets less than this share of rank and alpha
profile_cases: 32    # validation prompts whose traces set the ranks, or all
scale_rank: true
scale_alpha: true
random_profile: null # a number draws the profiles at random, in place of traces
shuffle_profile: false
traced: next_token   # or statement: the word of the model's own answer that states the fact
tracing: fast        # fast or exact
isolation: window    # window or sever
window: 10
noise: 3.0
noise_samples: 10
search_space:
  rank: choice(2, 8, 24, 32, 64, 128)
  alpha: choice(2, 8, 24, 32, 64, 128)
  weights: choice(qv, ko, attention, up, down, mlp, qv_up_down, qv_mlp, all)
  lr: tag(log, interval(2e-5, 2e-3))
