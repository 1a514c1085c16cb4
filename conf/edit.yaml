defaults:
  - _self_
  - backbone: smollm2-135m
  - dataset: medcf
  - editor: medlasa
  # Settings that suit the backbone, where they are known. They go if backbone.path is another model.
  - optional tuned@editor: ${backbone}-${editor}
  - optional tuned/by_dataset@editor: ${backbone}-${editor}-${dataset}
  - judge: null
  - sweep

prompt_format: auto  # chat for a model with a chat template, else plain; or qa
mode: single         # single: each case in a model of its own; batch or sequential: all in one
scored_cases: null   # with all in one model, score only this many of them
sequence:
  step: 1            # edits made at once
  checkpoints: 5     # at which retention and drift are measured
drift:               # general ability, before and after
  text: null         # a text file for perplexity; by default built-in, or with many edits the backbone's own
  passages: 32
  questions: null    # a file or folder of multiple-choice questions; by default a small sample
  question_limit: 100
shard_cases: 32      # cases in one job
save_edits: false    # keep each edit in its trial's folder
measure_bytes: false # report the size of an edit as it would be saved
judge: null          # judge=endpoint has an LLM mark the generated answers
metrics:
  fluency: true
  generation: true
  likelihood: null   # CounterFact's es, ps, ns and score; by default on that dataset
task: knowsweep_editing.task.EditingTask
