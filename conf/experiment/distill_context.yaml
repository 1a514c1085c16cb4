# @package _global_
# Zhang et al. 2023: parts of the context left out.
variant: null
save_model: false
experiment:
  grid:
    - seed=0,1,2
    - dataset.split=test
  variants:
    all: [student.context=all]
    no_relations: [student.relations=false]
    only_overall: [student.context=overall]
    only_specific: [student.context=specific]
  compare: all
  metrics: [accuracy]
