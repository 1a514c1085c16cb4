defaults:
  - _self_
  - backbone: smollm2-135m
  - dataset: medcf
  - editor: medlasa
  # Settings that suit the backbone, where they are known.
  - optional tuned@editor: ${backbone}-${editor}
  - optional tuned/by_dataset@editor: ${backbone}-${editor}-${dataset}
  - sweep

prompt_format: plain # plain, qa or chat
shard_cases: 32
save_edits: false    # keep each edit in its trial's folder
metrics:
  fluency: true
  generation: true
task: knowsweep_editing.task.EditingTask
