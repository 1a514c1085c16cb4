"""The checks before a sweep, which a run, a dry run and a submission share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from knowsweep.engine.identity import classes_in, identity
from knowsweep.engine.manifest import Binding, require_usable, stored_keys
from knowsweep.engine.options import Whereabouts
from knowsweep.engine.survey import Survey
from knowsweep.engine.sweep import Sweep
from knowsweep.io.artefacts import made_by
from knowsweep.io.files import digest
from knowsweep.io.own_code import code_digests
from knowsweep.task import Plan


@contextmanager
def preflight(
    sweep: Sweep, on_plan: Callable[[Plan], None] = lambda _: None
) -> Iterator[tuple[Path, Survey, Binding]]:
    """Writes nothing to the run folder. Within the block, a user's task has the cache of its present code."""
    first = sweep[0].config()
    folder = Whereabouts.parse(first).folder()
    if (stored := stored_keys(folder)) and not any(
        key.startswith("search.prune") for key in stored | sweep.typed
    ):
        sweep.change("search.prune", 0)  # a folder begun without pruning has its shards cut that way
    sections, classes = identity(sweep)
    code = code_digests(classes)

    def classes_of_trial(name: str) -> list[str]:
        point = sweep[int(name.partition("-")[0]) if len(sweep) > 1 else 0]
        return classes_in(point.config(), point.base)

    # Our own tasks compute their artefacts from the specs alone, whichever editor asks for them.
    with made_by(digest(code) if str(first.get("task")) in code else None):
        survey = Survey(sweep, on_plan)
        binding = Binding(sections | {"data": survey.data}, code, classes_of_trial)
        require_usable(folder, binding)
        yield folder, survey, binding
