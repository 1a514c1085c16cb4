# What earlier releases stored, in today's terms. Run folders and saved edits are opened through this.

# The classes that have moved, by their earlier names.
moved:
  knowsweep_editing.editors.rome.Memit: knowsweep_editing.editors.memit.Memit

# What an editor no longer reads of its saved edits. `scoped` answers from the prompts and targets alone.
retired:
  knowsweep_editing.editors.scoped.Scoped:
    settings: [train_cases, lr, steps, stop_loss, covariance_weight, covariance_tokens, stop_token]
    tensors: ["*.[ab]", "*.offsets", "*.states", "*.text", "common.first*", "common.second*", common.mean, common.spread]

# Settings that were added later. A manifest that lacks one of these keys means this value.
implied:
  search.sampler: tpe
  search.prune: 0
  search.defaults_first: false
  save_edits: false
  backbone.weights: safetensors
  editor.scale_rank: true
  editor.scale_alpha: true
  editor.random_profile: null
  mode: single
  scored_cases: null
  sequence.step: 1
  sequence.checkpoints: 5
  drift.text: null
  drift.passages: 32
  drift.questions: null
  drift.question_limit: 100
  metrics.likelihood: null
  measure_bytes: false
  judge: null
  structured_replies: false
  editor.objective: each_token
  editor.traced: next_token
  editor.shuffle_profile: false

# A folder that was begun with one of these at its implied value keeps that value, unless the command gives another.
kept:
  - search.prune        # its shards were cut without rungs
  - structured_replies  # its replies are paid for

# Defaults that have changed. Trials that were begun with the former one keep it, unless the command gives another.
former_defaults:
  editor.tracing: exact
  search.objective: avg
  editor.covariance_tokens: 32000
  training.warmup_steps: 200
  teacher.max_tokens: 1000

# Default presets that have changed, each with a setting that shows that a folder was begun with it.
former_presets:
  fusion=cma: {fusion.name: cma}
  linker=alias: {linker.name: alias}
  teacher=smollm2-135m: {teacher.path: HuggingFaceTB/SmolLM2-135M-Instruct}

# In a folder that was begun under protocol 1, each of these values stands for another.
protocol_1:
  prompt_format: {auto: plain}
