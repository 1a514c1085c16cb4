_target_: knowsweep_editing.editors.ultraedit.UltraEdit
name: ultraedit
layers: null         # `span` layers from `depth` up
depth: 0.91          # as a share of the backbone's layers
span: 2              # how many layers
weights: [down]      # any of up, down and gate
lr: 1.0e-6           # η
turn: 100            # edits that are solved for at once
stop_token: false    # train the edit to end its answer
search_space:
  depth: interval(0.3, 0.95)
  span: choice(2, 4, 7)
  lr: tag(log, interval(1e-6, 1e-2))
