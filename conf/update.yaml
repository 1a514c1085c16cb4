defaults:
  - quiet_hydra
  - _self_
  # These two are for a new file. An existing one keeps its own.
  - backbone: smollm2-360m-instruct
  - editor: scoped

edit: ???            # the saved set of edits, which is made if it does not exist
add: null            # a file of questions with answers, or of statements
retract: []          # an id or a list of them, as `knowsweep list` shows
by: null             # your name, to record the change under
train: null          # a preset or a path for an editor that learns; medcf for a new file
chosen: {backbone: "${hydra:runtime.choices.backbone}", editor: "${hydra:runtime.choices.editor}"}
typed: ${hydra:overrides.task}
