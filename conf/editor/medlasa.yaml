defaults: [lora, _self_]

_target_: knowsweep_editing.editors.medlasa.MedLasa
name: medlasa
floor: 0.5           # no layer gets less than this share of rank and alpha
profile_cases: 32    # validation prompts whose traces set the ranks, or all
tracing: exact       # exact or fast
isolation: window    # window or sever
window: 10
noise: 3.0
noise_samples: 10
