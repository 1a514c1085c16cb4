"""The fusion task as the engine sees it. Planning and reducing import no torch."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from knowsweep.errors import InputError
from knowsweep.models.files import ModelFiles
from knowsweep.questions.datasets import Split
from knowsweep.questions.task import MultipleChoiceTask
from knowsweep.report.panels import Panel
from knowsweep.settings import Config
from knowsweep.task import Plan, Record, Summary
from knowsweep_fusion.artefacts import DataBuilder, FusionData, PathData, graph_artefacts
from knowsweep_fusion.explain.report import explanation_panels, summarise
from knowsweep_fusion.settings import FusionSettings, ModelSettings


class FusionTask(MultipleChoiceTask):
    headline: Sequence[str] = ("accuracy", "graph_reliance", "comprehensiveness_gain", "sufficiency_gain")
    inputs = ("linker.path",)

    def __init__(self) -> None:
        super().__init__()
        self._builder = DataBuilder()

    def plan(self, config: Config) -> Plan:
        settings = FusionSettings.parse(config)
        model, graph, backbone = settings.fusion, settings.graph, self._backbone(settings)
        if backbone.kind != "encoder":
            raise InputError(f"Fusion reads text with an encoder such as BERT, and {backbone.name} is none.")
        kg = graph_artefacts(settings, backbone.fingerprint)

        def data_of(split: Split) -> FusionData | PathData:
            builder, encoder = self._builder, backbone.fingerprint
            if isinstance(model, ModelSettings):
                return replace(builder.for_attention(split, model, encoder, kg), explain=settings.explain)
            train, _ = self._loader.for_training(settings.dataset)
            stored = builder.datastore(train, encoder, model.stored_questions) if model.nearest else None
            data = builder.for_paths(split, model, encoder, kg, stored, split is train)
            return replace(data, explain=settings.explain)

        trains_backbone = isinstance(model, ModelSettings) and bool(model.unfreeze)
        plan = self._plan(settings, config, backbone, data_of, trains_backbone)
        public, data = {**plan.settings, "fusion": model.model_dump()}, dict(plan.data)
        if kg:
            public |= {"graph": {"name": graph.name}, "linker": {"name": settings.linker.name}}
            public["graph_encoder"] = settings.graph_encoder.model_dump()
            data[f"graph {graph.name} {sorted(graph.relations or ())}"] = kg.graph.key
            data |= {"semrep": kg.semrep.key} if kg.semrep else {}
        return replace(plan, settings=public, data=data)

    def input_files(self, config: Config) -> list[str]:
        return super().input_files(config) + FusionSettings.parse(config).graph.uploads()

    def reduce(self, records: Sequence[Record]) -> Summary:
        return summarise(records)

    def panels(self, records: Sequence[Record], folder: Path) -> list[Panel]:
        return [*super().panels(records, folder), *explanation_panels(records, folder)]

    def load(self, source: ModelFiles) -> object:
        from knowsweep_fusion.trainer import FusionTrainer  # noqa: PLC0415 (only workers import torch)

        return FusionTrainer(source)
