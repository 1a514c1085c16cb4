# An existing Ray cluster.
kind: ray
address: auto        # auto or HOST:PORT on one of its nodes; http://HOST:8265 to submit
autoscaling: false   # ask for `workers` workers, whatever nodes there are now
runs: ~/knowsweep-runs  # where the head node keeps submitted runs
