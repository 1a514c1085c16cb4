_target_: knowsweep_editing.editors.wise.Wise
name: wise
layers: null         # one layer; by default that at `depth`
depth: 0.91          # as a share of the backbone's layers
lr: 0.9
steps: 30
stop_loss: 0.02      # a case stops once its loss is below this
bound: 1             # on the change of any one element
prefixes: 10         # short texts by the backbone, put before the prompt
unrelated: 64        # texts by the backbone, of which each edit meets one
most_unrelated: 2    # the activation that unrelated text may have
least_edited: 20     # that which an edit should have
least_gap: 10        # between the two
threshold: 0.5       # as a share of a memory's smallest edit activation
trained_share: 0.2   # of the matrix, in each shard
shard_edits: 500
merged_shards: 2
density: 0.53        # of a shard that a merge keeps
stop_token: true     # train the edit to end its answer
search_space:
  depth: interval(0.5, 0.97)
  lr: tag(log, interval(0.01, 3.0))
  least_edited: tag(log, interval(5.0, 200.0))
  threshold: interval(0.3, 0.95)
