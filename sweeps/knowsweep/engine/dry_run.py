"""`--dry-run`: what a sweep would do. It checks the input and downloads the models, but loads none."""

from collections import Counter
from itertools import islice

from optuna.distributions import BaseDistribution

from knowsweep.engine.invocation import Invocation
from knowsweep.engine.preflight import preflight
from knowsweep.engine.store import RunFolder
from knowsweep.io.artefacts import ArtefactCache
from knowsweep.report.progress import plural
from knowsweep.report.tables import as_typed, shown
from knowsweep.task import Plan, Resident

_MOST_LINES = 50


def dry_run(invocation: Invocation) -> bool:
    sweep, seen, missing = invocation.sweep, set[str](), Counter[str]()

    def note(plan: Plan) -> None:
        needs = (need for shard in plan.shards for need in shard.needs)
        missing.update(artefact.kind for artefact in ArtefactCache().lacking(needs, seen))

    with preflight(sweep, note) as (folder, survey, _):
        run, repeats = RunFolder(folder), sweep.repeats()
    points = [
        index for index in range(len(sweep)) if index not in repeats and sweep[index].base.space is None
    ]
    if points:
        print(f"Trials: {len(points)}")
    for index in islice(points, _MOST_LINES):
        print(
            f"  {index}  {as_typed(sweep[index].swept) or 'as configured'}"
            + "  (done)" * run.is_done(str(index))
        )
    if len(points) > _MOST_LINES:
        print(f"  and {len(points) - _MOST_LINES} more")
    for search in survey.searches[:_MOST_LINES]:
        print(f"Search {as_typed(search.point.swept)}".rstrip() + f": {search.described_budget}")
        for key, distribution in (search.point.base.space or {}).items():
            print(f"  {key}  {_range(distribution)}")

    counts = ", ".join(f"{number} {plural(kind, number)}" for kind, number in missing.items()) or "none"
    print(f"Artefacts to compute: {counts}" + " (a search may need more as it goes)" * bool(survey.searches))
    workers = survey.settings.workers or f"as many as fit, up to {max(survey.shards, survey.artefacts)}"
    print(f"Workers: {workers}. Each needs:")
    for resident in survey.residents:
        print(f"  {_needs(resident)}")
    return True


def _range(distribution: BaseDistribution) -> str:
    facts = vars(distribution)
    if "choices" in facts:
        return ", ".join(map(shown, facts["choices"]))
    return f"{facts['low']:g} to {facts['high']:g}" + (", on a log scale" if facts["log"] else "")


def _needs(resident: Resident) -> str:
    name = getattr(resident.source, "name", None)
    parts = [f"{resident.cpus} CPU"]
    parts += [f"{resident.gpus:g} GPU with {resident.gpu_bytes / 1e9:.1f} GB or more"] * bool(resident.gpus)
    parts += [f"without a GPU, up to {resident.host_bytes / 1e9:.1f} GB of memory"] * bool(
        resident.host_bytes
    )
    parts += [f"in groups of {resident.processes}"] * (resident.processes > 1)
    return (f"for {name}: " if name else "") + "; ".join(parts)
