"""`--dry-run`: what a sweep would do. It checks the input and downloads the models, but loads none."""

from collections import Counter

from knowsweep.config.launch import Invocation
from knowsweep.engine.plan import preflight
from knowsweep.io.artefacts import ArtefactCache
from knowsweep.report.progress import plural
from knowsweep.report.tables import as_typed, shown
from knowsweep.runs.folder import RunFolder
from knowsweep.search.space import bounds_of
from knowsweep.settings import Config
from knowsweep.task import Plan, Resident

_MOST_LINES = 50


def dry_run(invocation: Invocation) -> bool:
    sweep, seen, missing = invocation.sweep, set[str](), Counter[str]()

    def note(plan: Plan) -> None:
        needs = (need for shard in plan.shards for need in shard.needs)
        missing.update(artefact.kind for artefact in ArtefactCache().missing(needs, seen))

    with preflight(sweep, note) as (folder, plan, _):
        run = RunFolder(folder)
    points = sorted(index for grid in plan.grids for group in grid.groups.members.values() for index in group)
    if points:
        print(f"Trials: {len(points)}")
    for index in points[:_MOST_LINES]:
        done = "  (done)" * run.is_done(str(index))
        print(f"  {index}  {as_typed(sweep[index].swept) or 'as configured'}{done}")
    if len(points) > _MOST_LINES:
        print(f"  and {len(points) - _MOST_LINES} more")
    for search in plan.searches[:_MOST_LINES]:
        print(f"Search {as_typed(search.point.swept)}".rstrip() + f": {search.described_budget}")
        for key, distribution in (search.point.composition.space or {}).items():
            print(f"  {key}  {_range(bounds_of(distribution))}")

    counts = ", ".join(f"{number} {plural(kind, number)}" for kind, number in missing.items()) or "none"
    print(f"Artefacts to compute: {counts}" + " (a search may need more as it goes)" * bool(plan.searches))
    workers = plan.settings.workers or f"as many as fit, up to {max(plan.shards, plan.artefacts)}"
    print(f"Workers: {workers}. Each needs:")
    for resident in plan.residents:
        print(f"  {_needs(resident)}")
    return True


def _range(bounds: Config) -> str:
    if "choices" in bounds:
        return ", ".join(map(shown, bounds["choices"]))
    return f"{bounds.get('low', 0):g} to {bounds.get('high', 0):g}" + ", on a log scale" * ("log" in bounds)


def _needs(resident: Resident) -> str:
    name = getattr(resident.source, "name", None)
    parts = [f"{resident.cpus} CPU"]
    parts += [f"{resident.gpus:g} GPU with {resident.gpu_bytes / 1e9:.1f} GB or more"] * bool(resident.gpus)
    memory = f"without a GPU, up to {resident.host_bytes / 1e9:.1f} GB of memory"
    parts += [memory] * bool(resident.host_bytes)
    parts += [f"in groups of {resident.processes}"] * (resident.processes > 1)
    return (f"for {name}: " if name else "") + "; ".join(parts)
