"""What the driver hands a worker: a group of cases, and the names of the artefacts that it needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from knowsweep.io.artefacts import Artefact
from knowsweep.task import Items
from knowsweep_editing.data.cases import Case
from knowsweep_editing.data.setup import Setup
from knowsweep_editing.editors.base import Editor
from knowsweep_editing.evaluation.drift_data import DriftSet
from knowsweep_editing.evaluation.metrics import BaselineSpec, MetricSettings, Observation


@dataclass(frozen=True)
class EditShard:
    setup: Setup
    editor: Editor
    metrics: MetricSettings
    shared: Sequence[Artefact]
    cases: Sequence[Case]
    save_edits: bool = False
    drift: Mapping[str, DriftSet] = field(default_factory=dict)  # by case id, if each is edited alone
    measures_bytes: bool = False
    is_searched: bool = False  # later trials may train alike

    def baseline(self, case: Case, prompted: bool = False) -> Artefact:
        metrics = MetricSettings(fluency=False) if prompted else self.metrics
        case = without_forced_probes(case) if prompted else case
        spec = BaselineSpec(setup=self.setup, metrics=metrics, case=case, prompted=prompted)
        compute = "knowsweep_editing.evaluation.scoring.baselines"
        return Artefact("baseline", spec.model_dump(mode="json"), batch_size=32, compute=compute)

    def unedited(self, case: Case, items: Items) -> Observation:
        return Observation.parse(items[self.baseline(case).key].facts)

    def prompted(self, case: Case, items: Items) -> tuple[Case, Observation, Observation] | None:
        """Returns what `score` takes for the case's facts in the prompt, if it has use probes."""
        if not (case.use and self.metrics.generation):
            return None
        unedited, asked = self.unedited(case, items), without_forced_probes(case)
        skipped = slice(len(case.probes) - len(asked.probes), None)
        same = unedited.model_copy(update={"generated": unedited.generated[skipped]})
        return asked, Observation.parse(items[self.baseline(case, True).key].facts), same

    @cached_property
    def needs(self) -> list[Artefact]:
        inputs = [(case.request, probe.prompt) for case in self.cases for probe in self.metrics.probes(case)]
        return [
            *map(self.baseline, self.cases),
            *(self.baseline(case, True) for case in self.cases if case.use and self.metrics.generation),
            *self.shared,
            *(
                need
                for request, prompt in inputs
                for need in self.editor.input_needs(self.setup, request, prompt)
            ),
        ]


def without_forced_probes(case: Case) -> Case:
    """Keeps the case's requests and its use probes."""
    return case.model_copy(
        update={"probes": tuple(each for each in case.probes if each.metric == "efficacy")}
    )
