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


# The entries of a protocol that a LaTeX caption leaves out.
not_captioned: [content, drift, max_target_tokens]

# For the bold value of a LaTeX column, by the first pattern that fits: -1 is better low, and 0 is neither. The rest are better high.
directions:
  "*_gain": 1
  seconds*: -1
  bytes: -1
  perplexity: -1
  privacy_budget*: -1
  missing_*: -1
  empty_inputs: -1
  teacher_abstention: -1
  before_*: 0
  prompted_*: 0
  graph_*: 0
  "*_bits_*": 0
  from the best: 0


# These settings of a command hold prose, which is taken as typed.
prose: [prompt, question, context, subject]
