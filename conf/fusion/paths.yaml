# @package _global_
# A linear score of an option's words, of the nearest training questions' answers, and of typed paths in the graph.
fusion:
  name: paths
  hops: 2                  # the most edges in a path: 1, 2, or null for no graph
  max_paths: 32            # for each option: the shortest, then the strongest
  rewired: false
  nearest: 50              # training questions that vote; 0 for none
  stored_questions: 20000  # the most that are kept to vote
  ridge: 10                # the penalty on the weights, beside the summed loss
training:
  lr: 0.05
  epochs: 30
  patience: null           # the loss is convex, so the last epoch is the best fit
  batch: 256
  warmup_steps: 0
  weight_decay: 0.0
