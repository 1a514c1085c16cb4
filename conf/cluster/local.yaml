# This machine, on a Ray instance of its own where one is needed.
kind: local
