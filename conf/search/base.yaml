# A search for any task, with no space of its own: give ranges on the command line.
sampler: tpe         # tpe, gp, random or grid
trials: null         # for each study: 40, or no limit with `minutes` or the grid sampler
minutes: null        # for each study; no trial is drawn after that
startup_trials: 6    # drawn at random before the sampler's model takes over
warm_start: null     # a run folder or a list; the first trials try their best settings
defaults_first: false  # the first trial takes the preset's own settings
objective: null      # the task's own, a metric or a list; maximised, or minimised if it begins with a minus
at_least: {}         # bounds on metrics, such as {locality: 90}
at_most: {}
prune: 0.1           # stop a trial whose chance of being the best is below this; 0 never does
space: {}
select: {}
final: {}
repeats: 1           # how many seeds the winner is scored with, from `seed` up
