defaults: [lora, _self_]

_target_: knowsweep_editing.editors.medlasa.MedLasa
name: medlasa
floor: 0.5           # no layer gets less than this share of rank and alpha
profile_cases: 32    # validation prompts whose traces set the ranks, or all
scale_rank: true
scale_alpha: true
random_profile: null # a number draws the profiles at random, in place of traces
tracing: exact       # exact or fast
isolation: window    # window or sever
window: 10
noise: 3.0
noise_samples: 10
