# An editing search with no space of its own: give ranges on the command line.
defaults: [base, _self_]

select:
  dataset: {split: valid}
final:
  dataset:
    split: test
    limit: ${dataset.limit}
