"""The sleeping trials under other sweepers, on a Ray instance with knowsweep's safeguards.

They need Hydra 1.4 with its Optuna sweeper and Ray launcher, and ray[tune]. Both keep their studies in memory
and their worker processes warm.
"""

import os
import sys

from benchmarks.naps import nap
from knowsweep.cluster.session import connected
from knowsweep.config.cluster import Local


def stock(folder, median, trials, workers, batch):
    import hydra

    sys.argv[1:] = [
        "-m",
        "hydra/sweeper=optuna",
        "hydra/launcher=ray",
        f"hydra.sweeper.n_trials={trials}",
        f"hydra.sweeper.n_jobs={batch}",
        "hydra.sweeper.direction=maximize",
        f"+hydra.launcher.ray.remote={{num_cpus:{os.cpu_count() / workers},max_calls:0}}",
        "hydra/job_logging=none",
        "hydra/hydra_logging=none",
        "hydra.output_subdir=null",
        f"hydra.sweep.dir={folder}/sweep",
        "+x=interval(0,1)",
    ]
    hydra.main(None)(lambda config: nap(folder, median, config.x))()


def tune(folder, median, trials, workers, batch):
    os.environ |= {"TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1", "TUNE_MAX_PENDING_TRIALS_PG": str(workers)}
    from ray import tune
    from ray.tune.search.optuna import OptunaSearch

    trial = tune.with_resources(
        lambda config: {"score": nap(folder, median, config["x"])}, {"cpu": os.cpu_count() / workers}
    )
    settings = tune.TuneConfig(
        metric="score",
        mode="max",
        search_alg=OptunaSearch(),
        num_samples=trials,
        max_concurrent_trials=batch,
        reuse_actors=True,
    )
    run = tune.RunConfig(storage_path=f"{folder}/tune", verbose=0)
    tune.Tuner(trial, param_space={"x": tune.uniform(0, 1)}, tune_config=settings, run_config=run).fit()


if __name__ == "__main__":
    name, folder, median, *counts = sys.argv[1:]
    # Ray would otherwise end idle worker processes beyond one a core, and each batch would start cold.
    os.environ |= {"RAY_num_workers_soft_limit": counts[1], "RAY_kill_idle_workers_interval_ms": "0"}
    with connected(Local()):
        {"stock": stock, "tune": tune}[name](folder, float(median), *map(int, counts))
