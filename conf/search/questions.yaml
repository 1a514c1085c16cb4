# @package _global_
# A search for fusion or distill with no space of its own: give ranges on the command line.
defaults: [base@search, _self_]

save_model: false
search:
  objective: accuracy
  select:
    dataset: {split: valid}
  final:
    save_model: true
    dataset:
      split: test
      limit: ${dataset.limit}
