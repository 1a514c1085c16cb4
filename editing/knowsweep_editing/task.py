"""The editing task as the engine sees it. Planning and reducing import no torch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict, PositiveInt

from knowsweep.report.panels import Panel, TradeOff
from knowsweep.settings import Config, Settings
from knowsweep.task import Items, Plan, Record, Shard, StageEnd, Summary
from knowsweep.toolkit.artefacts import Artefact, Item
from knowsweep.toolkit.checkpoints import Checkpoint, locate
from knowsweep.toolkit.choice.datasets import Library
from knowsweep.toolkit.files import digest
from knowsweep.toolkit.model_files import BackboneSettings
from knowsweep.toolkit.rungs import cut_into_shards
from knowsweep.toolkit.splits import SplitName
from knowsweep_editing.cases import Case
from knowsweep_editing.datasets import DatasetSettings, editor_splits, load_split
from knowsweep_editing.editors.base import Mode, parse_editor
from knowsweep_editing.encoding import PromptFormat, TextSettings
from knowsweep_editing.many.metrics import summarise_stages
from knowsweep_editing.many.shards import DriftSettings, FinalShard, SequenceSettings, Stage, cut_sequence
from knowsweep_editing.metrics import MetricSettings, summarise
from knowsweep_editing.panels import panels
from knowsweep_editing.shards import EditShard
from knowsweep_editing.workbench import Setup

if TYPE_CHECKING:
    from knowsweep.toolkit.backbone import Backbone


class EditingSettings(Settings):
    model_config = ConfigDict(extra="ignore")  # the engine's own keys lie beside these

    backbone: BackboneSettings
    dataset: DatasetSettings
    editor: dict[str, Any]
    metrics: MetricSettings = MetricSettings()
    prompt_format: PromptFormat = "plain"
    mode: Mode = "single"
    sequence: SequenceSettings = SequenceSettings()
    drift: DriftSettings = DriftSettings()
    shard_cases: PositiveInt = 32
    save_edits: bool = False
    seed: int = 0
    search: Any = None


class EditingTask:
    headline: Sequence[str] = (
        "avg",
        "efficacy",
        "generality",
        "locality",
        "portability",
        "exact_match",
        "fluency",
        "immediate_avg",
        "perplexity",
        "choice_accuracy",
    )
    trade_off = TradeOff(
        "Edit success against locality", "locality", "edit success", ("efficacy", "generality")
    )
    inputs = ("dataset.path", "backbone.architectures", "editor.corpus", "drift.text", "drift.questions")

    def __init__(self) -> None:
        # A sweep plans many trials on the same files.
        self._locate, self._load_split = cache(locate), cache(load_split)
        self._library = Library()
        self._content = cache(self._digest_cases)

    def plan(self, config: Config) -> Plan:
        settings = EditingSettings.parse(config)
        editor, dataset = parse_editor(settings.editor), settings.dataset
        editor.check_mode(settings.mode)
        purpose = (bool(settings.search), editor.trains)
        data = {}

        def cases_of(name: SplitName) -> list[Case]:
            split = self._load_split(
                dataset.model_copy(update={"split": name, "limit": None}), name, *purpose
            )
            data[f"{dataset.name} {name}"] = split.checksum
            return split.cases

        cases = cases_of(dataset.split)[: dataset.limit]
        cases_of("valid")
        checkpoint = self._locate(settings.backbone)
        editor.check(checkpoint)

        text = TextSettings(
            prompt_format=settings.prompt_format,
            instruction=dataset.instruction,
            max_target_tokens=dataset.max_target_tokens,
        )
        setup = Setup(backbone=checkpoint.fingerprint, text=text, seed=settings.seed)
        shared = editor.shared_needs(setup, checkpoint, editor_splits(cases_of, dataset.split))
        whole = EditShard(setup, editor, settings.metrics, shared, cases, settings.save_edits)
        protocol = {
            "dataset": dataset.name,
            "split": dataset.split,
            "cases": len(cases),
            "prompt_format": text.prompt_format,
            "max_target_tokens": text.max_target_tokens,
            "content": self._content(dataset, *purpose),
        }
        shards: Sequence[Shard]
        if settings.mode == "single":
            cuts, rungs = cut_into_shards(len(cases), settings.shard_cases, config)
            shards, stages = [replace(whole, cases=cases[part]) for part in cuts], 0
        else:
            sequence = settings.sequence if settings.mode == "sequential" else None
            exam = settings.drift.exam(setup, self._library)
            making, scoring = cut_sequence(whole, sequence, exam, settings.shard_cases)
            shards, stages, rungs = [*making, *scoring], len(making), []
            protocol |= {"mode": settings.mode, "step": making[0].step, "drift": exam.content}
        return Plan(
            stages=stages,
            resident=checkpoint.resident(),
            rungs=rungs,
            shards=shards,
            protocol=protocol,
            settings={
                "editor": editor.model_dump(mode="json", exclude={"corpus", "encoder"}),
                "backbone": checkpoint.label,
                "seed": settings.seed,
            },
            data=data | editor.sources() | checkpoint.checksum,
        )

    def reduce(self, records: Sequence[Record]) -> Summary:
        stages = [record for record in records if "checkpoint" in record]
        cases = records[len(stages) :]
        return summarise(cases) | summarise_stages(stages, cases) if stages else summarise(cases)

    def panels(self, records: Sequence[Record], folder: Path) -> list[Panel]:
        return list(panels([record for record in records if "case" in record], self.reduce(records)))

    def load(self, source: Checkpoint) -> Backbone:
        from knowsweep.toolkit.backbone import Backbone

        return Backbone(source.on_this_node())

    def prepare(self, loaded: Backbone, artefacts: Sequence[Artefact], items: Items) -> list[Item]:
        from knowsweep_editing.preparing import prepare

        return prepare(loaded, artefacts, items)

    def run(
        self, loaded: Backbone, shard: EditShard | Stage | FinalShard, items: Items
    ) -> list[Record] | StageEnd:
        from knowsweep_editing.many.running import run_final, run_stage
        from knowsweep_editing.running import run_shard

        if isinstance(shard, Stage):
            return run_stage(loaded, shard, items)
        if isinstance(shard, FinalShard):
            return run_final(loaded, shard, items)
        return run_shard(loaded, shard, items)

    def _digest_cases(self, dataset: DatasetSettings, *purpose: bool) -> str:
        split = self._load_split(dataset.model_copy(update={"limit": None}), dataset.split, *purpose)
        return digest([case.model_dump(exclude={"id"}) for case in split.cases[: dataset.limit]])[:8]
