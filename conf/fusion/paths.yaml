# @package _global_
# A linear score of an option's words, of the nearest training questions' answers, and of typed paths in the graph.
fusion:
  name: paths
  hops: 2                  # the most edges in a path: 1, 2, or null for no graph
  max_paths: 32            # for each option: the shortest, then the strongest
  rewired: false
  nearest: 50              # training questions that vote; 0 for none
  stored_questions: 20000  # the most that are kept to vote
  ridge: 0.002             # on the weights of words and of types of path
training:
  lr: 0.03
  epochs: 10
  patience: 10
  batch: 256
  warmup_steps: 0
  weight_decay: 0.0
