"""The fusion task as the engine sees it. Planning and reducing import no torch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, Item
from knowsweep.models.files import ModelFiles, find_model
from knowsweep.questions.datasets import QuestionLoader
from knowsweep.questions.metrics import learning_curves
from knowsweep.questions.task import Epoch, Exam, plan_training, question_files, trained_resident
from knowsweep.report.panels import Panel
from knowsweep.settings import Config
from knowsweep.task import Items, Plan, Record, StageEnd, Summary
from knowsweep_fusion.artefacts import Material, Materials, knowledge_for
from knowsweep_fusion.explain.report import summarise
from knowsweep_fusion.panels import explanations
from knowsweep_fusion.settings import FusionSettings

if TYPE_CHECKING:
    from knowsweep.models.pretrained import Pretrained


class FusionTask:
    headline: Sequence[str] = ("accuracy", "graph_reliance", "comprehensiveness_gain", "sufficiency_gain")
    inputs = ("linker.path",)

    def __init__(self) -> None:
        self._find, self._library, self._materials = cache(find_model), QuestionLoader(), Materials()

    def plan(self, config: Config) -> Plan:
        settings = FusionSettings.parse(config)
        model = settings.fusion
        self._library.for_training(settings.dataset)  # before the wait for a download
        backbone = self._find(settings.backbone)
        if backbone.kind != "encoder":
            raise InputError(f"Fusion reads text with an encoder such as BERT, and {backbone.name} is none.")
        knowledge = knowledge_for(settings, backbone.fingerprint)
        plan = plan_training(
            settings,
            config,
            self._library,
            lambda split: self._materials.of(split, model, settings.explain, backbone.fingerprint, knowledge),
            trained_resident(backbone, bool(model.unfreeze), settings.training.processes),
        )
        public = {"fusion": model.model_dump(), "backbone": backbone.label}
        sources = {}
        if knowledge:
            public |= {"graph": {"name": settings.graph.name}, "linker": {"name": settings.linker.name}}
            public |= {"graph_encoder": settings.graph_encoder.model_dump()}
            sources[f"graph {settings.graph.name} {sorted(settings.graph.relations or ())}"] = (
                knowledge.graph.key
            )
            sources |= {"semrep": knowledge.semrep.key} if knowledge.semrep else {}
        return replace(
            plan, settings={**plan.settings, **public}, data={**plan.data, **backbone.checksum, **sources}
        )

    def input_files(self, config: Config) -> list[str]:
        return question_files(config) + FusionSettings.parse(config).graph.uploads()

    def reduce(self, records: Sequence[Record]) -> Summary:
        return summarise(records)

    def panels(self, records: Sequence[Record], folder: Path) -> list[Panel]:
        return [*learning_curves(records), *explanations(records, folder)]

    def load(self, source: ModelFiles) -> Pretrained:
        from knowsweep.models.pretrained import Pretrained

        return Pretrained(source)

    def prepare(self, loaded: Pretrained, artefacts: Sequence[Artefact], items: Items) -> list[Item]:
        from knowsweep_fusion.preparing import prepare

        return prepare(loaded, artefacts, items)

    def run(
        self, loaded: Pretrained, shard: Epoch[Material] | Exam[Material], items: Items
    ) -> list[Record] | StageEnd:
        from knowsweep_fusion.trainer import examine, train

        return train(loaded, shard, items) if isinstance(shard, Epoch) else examine(loaded, shard, items)
