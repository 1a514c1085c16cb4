defaults:
  - quiet_hydra
  - backbone: smollm2-135m
  - _self_

prompt: ???
subject: null        # guessed from surprisal if not given
answer: null         # the model's own next token if not given
out: null            # .png, .pdf or .svg; trace.png by default
seed: 0
prompt_format: auto  # chat for a model with a chat template, else plain; or qa
tracing: exact       # exact or fast
isolation: window    # window or sever
window: 10           # its width in layers
noise: 3.0           # in standard deviations of the embeddings
noise_samples: 10    # the same ones serve every site
