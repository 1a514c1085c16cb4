# @package _global_
variant: null
experiment:
  variants: {low/1: [x=0], low/2: [x=1], best: [x=2]}
