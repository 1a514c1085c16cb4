"""The contract between the engine and a task.

`plan` and `reduce` run on the driver and import no torch. `load`, `prepare` and `run` run on workers.
"""

import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, starmap
from pathlib import Path
from typing import Any, Protocol

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, Item
from knowsweep.settings import Config

type Record = dict[str, Any]
type Items = Mapping[str, Item]  # by `Artefact.key`
CHECKPOINT = "checkpoint"  # the key, among a shard's items, of what the latest stage left
# The version of how cases are chosen, scored and titled. A run folder goes on under its first version,
# which a config then gives as `protocol_version`.
PROTOCOL_VERSION = 2
_FEWEST_TO_JUDGE = 4  # cases in a first rung


@dataclass(frozen=True)
class Resident:
    """What a worker keeps loaded between jobs, and what a worker needs in order to hold it."""

    source: Any  # given to `Task.load`; a worker loads again only when this compares unequal
    cpus: int = 1
    gpus: float = 0  # where there are any: a fraction of one, or a whole number
    # Trials that differ only in these two share workers, which are sized for the largest.
    host_bytes: int = field(default=0, compare=False)  # where there are none
    gpu_bytes: int = field(default=0, compare=False)  # the least that it can train in, over all its GPUs
    paths: tuple[Path, ...] = ()  # what every node must have
    processes: int = 1  # workers of this size that run each stage together


class Shard(Protocol):
    """A fixed piece of a trial, the same for any number of workers. It is sent to `Task.run`."""

    @property
    def needs(self) -> Sequence[Artefact]: ...


@dataclass(frozen=True)
class Plan:
    resident: Resident
    shards: Sequence[Shard]
    protocol: Config  # how results are measured; trials whose protocols differ are never ranked together
    settings: Config  # what W&B may see: no paths and no user text
    data: Mapping[str, str] = field(default_factory=dict)  # the hash of each input
    rungs: Sequence[int] = ()  # after how many shards a search may prune the trial, in rising order
    # This many of the first shards, such as epochs, run in order, each from the checkpoint of the one
    # before. The other shards, which hold the cases, start from the last checkpoint.
    stages: int = 0
    # Trials that have the same group share work. Their shards must be cut alike, with no stages.
    group: str | None = None
    # A key and a number. Where a shard cannot fill a device, that many groups with the same key share a job.
    stack: tuple[str, int] | None = None
    # Artefacts that cost less beside others of their kind, so those of later trials are computed with them.
    batched: Sequence[Artefact] = ()
    lacks: Mapping[str, str] = field(default_factory=dict)  # metrics that this data cannot give, with why
    cost: float = 1  # its work beside the sweep's other trials, by which progress is weighed


@dataclass(frozen=True)
class StageEnd:
    """What a stage gives in place of records."""

    checkpoint: Item
    record: Record  # how training went; `reduce` gets these first, before the cases
    last: bool = False  # the remaining stages are skipped


@dataclass(frozen=True)
class Summary:
    metrics: Mapping[str, float]
    intervals: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    # A metric's score for each record, NaN where it has none. Pruning pairs these between trials.
    by_case: Mapping[str, Sequence[float]] = field(default_factory=dict)
    curves: Mapping[str, Sequence[float]] = field(default_factory=dict)  # by training step, for W&B
    notes: Mapping[str, str] = field(default_factory=dict)  # shown under the tables, and never sent to W&B

    def __or__(self, other: Summary) -> Summary:
        return Summary(**{name: {**mine, **getattr(other, name)} for name, mine in vars(self).items()})


class Task(Protocol):
    """What the engine asks of a task. A task may also have:

    - `inputs`, the settings that name files or folders of splits, and `input_files(config)`, for `submit`.
    - `prepare(loaded, artefacts, items)`, which computes those artefacts that name no function.
    - `fetch(artefacts, items, folder)`, a `prepare` for `on_driver` artefacts that is given the run folder.
    - `run_group(loaded, shards, items)`, which gives the records of the same shard of each trial of a group.
    - `shared_settings(configs)`, the settings, by dotted name, that make these trials share their cases.
    - `review(config, records, folder)`, which amends a trial's records on the driver, as a judge does.
    - `objective(config)`, the metric that a search maximises by default, in place of the first headline.
    - `tie_breaker`, the metric whose higher value decides between trials that are equal in the objective.
    - `best_files(folder, with_text)`, the files of a trial's folder, by name, that W&B may have if asked.
    - `panels(records, folder)`, what the report shows of one trial, and `trade_off`, across trials.
    """

    headline: Sequence[str]  # the metrics that tables show; the first, maximised, ranks trials

    def plan(self, config: Config) -> Plan:
        """Check the config and all input, raising `InputError`, and split the trial into shards."""

    def reduce(self, records: Sequence[Record]) -> Summary:
        """Compute metrics from the records of all shards or of the first few, in shard order."""

    def load(self, source: Any) -> Any:
        """Load what a `Resident` names."""

    def run(self, loaded: Any, shard: Any, items: Items) -> Sequence[Record] | StageEnd:
        """Run one shard, giving a JSON record for each case.

        A record's `files`, if it has them, are bytes by name, and go to the trial's folder instead.
        """


def cut_into_shards(cases: int, shard_cases: int, config: Config) -> tuple[list[slice], list[int]]:
    """Cut a trial's cases into shards, and give `Plan.rungs` for them.

    If the search prunes, the first rung has an eighth of the cases, but at least four and otherwise at most a
    shard's worth. Each later one doubles the number scored.
    """
    judged = []
    if (config.get("search") or {}).get("prune"):
        count = max(_FEWEST_TO_JUDGE, min(cases // 8, shard_cases))
        while 3 * count <= 2 * cases:  # any later, and pruning would save too little
            judged.append(count)
            count *= 2
    ends = [0]
    for start, end in pairwise([0, *judged, cases]):
        ends += [*range(start + shard_cases, end, shard_cases), end]
    return list(starmap(slice, pairwise(ends))), [ends.index(count) for count in judged]


def load_task(name: str) -> Task:
    try:
        kind = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"task={name} does not name a task class: {error}") from None
    if not (isinstance(kind, type) and hasattr(kind, "reduce")):  # the name may come from a stranger's folder
        raise InputError(f"task={name} is not a task class.")
    task: Task = kind()
    return task
