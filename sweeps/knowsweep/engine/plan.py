"""Checks every point of a sweep before anything runs, and notes what the sweep will need."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from knowsweep.config.composition import resolved
from knowsweep.config.identity import classes_named, identity_of
from knowsweep.config.schema import RunLocation, RunSettings
from knowsweep.config.sweep import Sweep
from knowsweep.engine.search import SearchSource
from knowsweep.engine.sources import GridSource, TrialSource, shared_settings
from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, ArtefactCache, cache_namespace
from knowsweep.io.files import digest
from knowsweep.io.own_code import code_digests
from knowsweep.report.results import FINAL
from knowsweep.runs.manifest import RunIdentity, require_usable
from knowsweep.runs.migrations import VERSION_KEY
from knowsweep.search.study import open_journal
from knowsweep.settings import flatten
from knowsweep.task import PROTOCOL_VERSION, Plan, Resident, load_task


class SweepPlan:
    """The plans of all trials, summed up. Planning reads the input, so it downloads the models and data."""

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
        configs = (resolved(each.config) for each in sweep.compositions.values())
        self.modules = [name for config in configs for name in classes_named(config)]
        self.shards = 0
        self.artefacts = 0  # still to compute, for the first trial on each resident
        self.batched: dict[int, dict[str, Artefact]] = {}  # of all trials, by the resident's place
        self.searches: list[SearchSource] = []
        self.grids: list[GridSource] = []
        journal, firsts = cache(open_journal), dict[object, int]()  # all studies share one storage
        for index, point in enumerate(sweep):
            if firsts.setdefault(tuple(point.swept.values()), index) != index:  # as in `seed=0,1,0`
                continue
            if point.composition.space is None:
                self._add_point(sweep, index)
            else:
                prefix = f"{index}-" if len(sweep) > 1 else ""
                self._add_search(SearchSource(self.task, point, prefix, journal))
        if (
            self.settings.search
            and self.settings.search.warm_start
            and not any(each.warm_points for each in self.searches)
        ):
            raise InputError(
                "search.warm_start holds no complete trial of the same task and editor, with this objective "
                "and a setting in this space, that was scored outside the test split."
            )
        self.sources: list[TrialSource] = [*self.grids, *self.searches]
        named = [name for search in self.searches for name in search.objectives.headline]
        named += self.task.headline
        self.headline = [name for name in dict.fromkeys(named) if f"-{name}" not in named]

    def _add_point(self, sweep: Sweep, index: int) -> None:
        plan = self.task.plan(sweep[index].trial_config())
        grid = next((grid for grid in self.grids if grid.resident == plan.resident), None)
        if grid is None:
            self.grids.append(grid := GridSource(self.task, sweep, plan.resident))
        self._note(plan, trials=int(grid.add(index, plan)))

    def _add_search(self, search: SearchSource) -> None:
        for example in search.examples():  # the last is the winner's, whose shards are not cut for rungs
            self._note(example.plan, trials=search.budget if example.name == FINAL else 0)
        for plan in search.plans_between() if example.plan.batched else ():
            self._note(plan, trials=0)
        search.resident = example.plan.resident
        self.searches.append(search)

    def _note(self, plan: Plan, trials: int) -> None:
        self.shards += trials * (1 if plan.stages else len(plan.shards))  # stages keep only one worker busy
        self._on_plan(plan)
        self.data |= plan.data
        self.public |= {*plan.settings, *flatten(plan.settings), *plan.protocol}
        if plan.resident not in self.residents:
            stored, needs = ArtefactCache(), {need for shard in plan.shards for need in shard.needs}
            self.artefacts += len({need.key for need in needs if need not in stored})
            self.residents.append(plan.resident)
        names = ("host_bytes", "gpu_bytes")
        known = self.residents[place := self.residents.index(plan.resident)]
        sizes = {name: max(getattr(known, name), getattr(plan.resident, name)) for name in names}
        self.residents[place] = replace(known, **sizes)
        self.batched.setdefault(place, {}).update((each.key, each) for each in plan.batched)


@contextmanager
def preflight(
    sweep: Sweep, on_plan: Callable[[Plan], None] = lambda _: None
) -> Iterator[tuple[Path, SweepPlan, RunIdentity]]:
    """Check a sweep and its run folder, writing nothing. In the block, the cache follows the task's code."""
    first = sweep[0].config()
    folder, (sections, classes) = RunLocation.parse(first).folder(), identity_of(sweep)
    code = code_digests(classes)

    def classes_of_trial(name: str) -> list[str]:
        point = sweep[int(name.partition("-")[0]) if len(sweep) > 1 else 0]
        return classes_named(point.config(), point.composition.space)

    # Our own tasks compute their artefacts from the specs alone, whichever editor asks for them.
    with cache_namespace(digest(code) if str(first.get("task")) in code else None):
        plan = SweepPlan(sweep, on_plan)
        identity = RunIdentity(sections | {"data": plan.data}, code, classes_of_trial)
        require_usable(folder, identity)
        yield folder, plan, identity
