"""How a trial is cut into shards, and how a worker runs them."""
