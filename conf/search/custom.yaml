# A search with no space of its own: give ranges on the command line.
trials: 40
startup_trials: 6    # drawn at random before TPE takes over
objective: avg
space: {}
select:
  dataset: {split: valid}
final:
  dataset:
    split: test
    limit: ${dataset.limit}
