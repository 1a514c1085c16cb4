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

    def baseline(self, case: Case) -> Artefact:
        spec = BaselineSpec(setup=self.setup, metrics=self.metrics, case=case)
        compute = "knowsweep_editing.evaluation.scoring.baselines"
        return Artefact("baseline", spec.model_dump(mode="json"), batch_size=32, compute=compute)

    def unedited(self, case: Case, items: Items) -> Observation:
        return Observation.parse(items[self.baseline(case).key].facts)

    @cached_property
    def needs(self) -> list[Artefact]:
        inputs = [(case.request, probe.prompt) for case in self.cases for probe in case.probes]
        return [
            *map(self.baseline, self.cases),
            *self.shared,
            *(
                need
                for request, prompt in inputs
                for need in self.editor.input_needs(self.setup, request, prompt)
            ),
        ]
