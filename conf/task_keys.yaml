# What the engine needs to know about settings that it does not read itself.

# These settings and sections change how a run goes, not what its trials give, so they never bind a run folder.
free_to_change:
  - out
  - workers
  - wandb
  - cluster
  - limits
  - experiment
  - search.trials
  - search.minutes
  - search.warm_start
  - search.repeats
  - teacher.limits
  - judge.limits
  - backbone.batch_gb
  - backbone.cpus
  - backbone.cuda_graphs
  - backbone.gpus
  - editor.search_space  # a search is bound to the space that it uses, as search.space

# A comparison of runs never names them by settings that begin like these. They are in the protocol, or change only
# what is measured and kept.
not_compared: [dataset., metrics., save_, measure_, judge]

# These entries of a protocol count records that get no score, and so are left out of a result's `cases`.
unscored_counts: [unanswered]

# Each preset of this group is also a search of the same name: `search` with that preset chosen.
preset_searches: {group: editor, search: auto}

# In the `primary` config, `groups` bring settings that suit the chosen `preset`. They go if `path` is another model.
tuned:
  primary: edit
  preset: backbone
  path: backbone.path
  groups: [tuned@editor, tuned/by_dataset@editor]

# By the label in a saved file's metadata: what it is, and the settings of `ask` that only such files take.
saved_files:
  knowsweep_edit: {kind: a saved edit, settings: [prompt, max_tokens]}
  knowsweep_fusion: {kind: a fusion model, settings: [question, options, answers, out, semrep]}
  knowsweep_student: {kind: a student, settings: [question, options, answers, context, teacher]}
