"""Wraps Optuna's samplers so that they never repeat a point."""

import random
from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, GPSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial

from knowsweep.io.files import seed_from
from knowsweep.search.settings import SearchSettings
from knowsweep.search.space import Space
from knowsweep.settings import Config


class NoRepeatSampler(BaseSampler):
    """Moves a point that was tried before to an untried one nearby. Ask only while the space has one.

    A grid is thus random sampling until the space runs out. Each draw is seeded by its trial's number, so a
    resumed study neither replays its first points nor strays from an uninterrupted one.
    """

    def __init__(self, settings: SearchSettings, space: Space, seed: int) -> None:
        self._settings, self._seed = settings, seed
        self._space = {key: distribution for key, distribution in space.items() if not distribution.single()}
        self._tried: set[tuple[Any, ...]] = set()

    def remember(self, params: Config) -> None:
        self._tried.add(self._point(params))

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> Space:
        return self._space

    def sample_relative(self, study: Study, trial: FrozenTrial, search_space: Space) -> dict[str, Any]:
        seed = seed_from(self._seed, trial.number) % 2**32
        uniform, generator = RandomSampler(seed), random.Random(seed)

        def draw(key: str) -> Any:
            return uniform.sample_independent(study, trial, key, search_space[key])

        params = {key: draw(key) for key in search_space}
        if self._settings.sampler in ("tpe", "gp"):
            kind = TPESampler if self._settings.sampler == "tpe" else GPSampler
            model = kind(seed=seed, n_startup_trials=self._settings.startup_trials)
            params |= model.sample_relative(study, trial, search_space)  # empty during start-up
        while search_space and self._point(params) in self._tried:
            key = generator.choice(list(search_space))
            params[key] = draw(key)
        return params

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        raise AssertionError("The whole space is drawn at once.")

    def _point(self, params: Config) -> tuple[Any, ...]:
        return tuple(params[key] for key in self._space)
