"""Checks every point of a sweep before anything runs, and notes what the sweep will need."""

from collections.abc import Callable
from dataclasses import replace

from knowsweep.engine.defaults import VERSION_KEY
from knowsweep.engine.options import RunSettings
from knowsweep.engine.search import Search
from knowsweep.engine.sources import GridPoints, Source, grid_trial, shared_settings
from knowsweep.engine.sweep import Sweep, resolved
from knowsweep.engine.worker import load_task
from knowsweep.io.artefacts import ArtefactCache
from knowsweep.settings import Config, flatten
from knowsweep.task import PROTOCOL_VERSION, Plan, Resident


def modules_in(config: Config) -> list[str]:
    """The dotted names of the classes that a config calls for."""
    return [value for key, value in flatten(config).items() if key == "task" or key.endswith("_target_")]


def _width(plan: Plan) -> int:
    """How many workers the trial can keep busy for most of its time."""
    return 1 if plan.stages else len(plan.shards)


class Survey:
    """Planning reads the input, so a survey also downloads the models and data."""

    def __init__(self, sweep: Sweep, on_plan: Callable[[Plan], None] = lambda _: None) -> None:
        self._on_plan = on_plan
        self.settings = RunSettings.parse(sweep[0].config())
        self.task = load_task(self.settings.task)
        self.data: dict[str, str] = {}
        if "protocol_version" not in sweep.shared:
            self.data[VERSION_KEY] = str(PROTOCOL_VERSION)
            sweep.shared |= shared_settings(self.task, (point.config() for point in sweep))
        self.residents: list[Resident] = []
        self.public: set[str] = set()  # the settings that W&B may see
        self.modules = [name for base in sweep.bases.values() for name in modules_in(resolved(base.composed))]
        self.shards = 0
        self.shards_a_trial = 1  # at most
        self.artefacts = 0  # still to compute, for the first trial on each resident
        self.searches: list[Search] = []
        self._grids: list[GridPoints] = []
        repeats = sweep.repeats()
        for index, point in enumerate(sweep):
            if index in repeats:
                continue
            if point.base.space is None:
                self._add_point(sweep, index)
            else:
                self._add_search(Search(self.task, point, f"{index}-" if len(sweep) > 1 else ""))
        self.sources: list[Source] = [*self._grids, *self.searches]
        named = [*(name for search in self.searches for name in search.goals.headline), *self.task.headline]
        self.headline = [name for name in dict.fromkeys(named) if f"-{name}" not in named]

    def _add_point(self, sweep: Sweep, index: int) -> None:
        plan = grid_trial(self.task, sweep, index).plan
        self._note(plan)
        self.shards += _width(plan)
        grid = next((grid for grid in self._grids if grid.resident == plan.resident), None)
        if grid is None:
            self._grids.append(grid := GridPoints(self.task, sweep, plan.resident))
        grid.indexes.append(index)

    def _add_search(self, search: Search) -> None:
        for example in search.examples():
            self._note(example.plan)
        # The last example is the winner's, whose shards are not cut short for rungs.
        search.resident = example.plan.resident
        self.shards += search.budget * _width(example.plan)
        self.searches.append(search)

    def _note(self, plan: Plan) -> None:
        self._on_plan(plan)
        self.data |= plan.data
        self.shards_a_trial = max(self.shards_a_trial, len(plan.shards))
        self.public |= {*plan.settings, *flatten(plan.settings), *plan.protocol}
        if plan.resident not in self.residents:
            cache = ArtefactCache()
            self.artefacts += len(
                {need.key for shard in plan.shards for need in shard.needs if need not in cache}
            )
            self.residents.append(plan.resident)
        known = self.residents[place := self.residents.index(plan.resident)]
        self.residents[place] = replace(
            known,
            host_bytes=max(known.host_bytes, plan.resident.host_bytes),
            gpu_bytes=max(known.gpu_bytes, plan.resident.gpu_bytes),
        )
