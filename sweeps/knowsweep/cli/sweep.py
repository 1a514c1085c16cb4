"""Runs a sweep from the command line, by giving the engine the workers that the cluster has."""

from functools import partial

from knowsweep.cluster.pool import open_pool
from knowsweep.config.launch import Invocation
from knowsweep.engine.driver import run_sweep


def run(invocation: Invocation) -> bool:
    return run_sweep(invocation.sweep, partial(open_pool, multirun=invocation.multirun))
