"""The editing task as the engine sees it. Planning and reducing import no torch."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict, PositiveInt

from knowsweep.errors import InputError
from knowsweep.io.files import digest
from knowsweep.io.splits import SplitName, find_splits
from knowsweep.lazy import LazyModule
from knowsweep.llm.settings import EndpointTeacher
from knowsweep.models.checkpoints import Checkpoint, locate
from knowsweep.models.files import AuxiliaryModel, BackboneSettings
from knowsweep.questions.datasets import QuestionLoader
from knowsweep.report.panels import Panel, TradeOff
from knowsweep.settings import Config, Settings
from knowsweep.task import PROTOCOL_VERSION, Items, Plan, Record, Shard, StageEnd, Summary, cut_into_shards
from knowsweep_editing.covariance.specs import COVARIANCE
from knowsweep_editing.data.cases import Case
from knowsweep_editing.data.datasets import DatasetSettings, named_dataset
from knowsweep_editing.data.encoding import FormatSetting, TextSettings, format_for
from knowsweep_editing.data.selection import Selector
from knowsweep_editing.data.setup import Setup
from knowsweep_editing.editors.base import Editor, Mode, parse_editor
from knowsweep_editing.evaluation.drift_data import DriftSettings, drift_of
from knowsweep_editing.evaluation.metrics import MetricSettings, metrics_lacking, summarise
from knowsweep_editing.trials.panels import panels, trace_signal
from knowsweep_editing.trials.sequence import (
    FinalShard,
    SequenceSettings,
    Stage,
    cut_sequence,
    summarise_stages,
)
from knowsweep_editing.trials.shards import EditShard
from knowsweep_editing.trials.sharing import shareable_edits

if TYPE_CHECKING:
    from knowsweep.models import backbone
    from knowsweep.models.backbone import Backbone
    from knowsweep_editing.evaluation import judge
    from knowsweep_editing.trials import worker
else:  # they import torch, which only workers need, or the OpenAI client, which few runs do
    judge = LazyModule("knowsweep_editing.evaluation.judge")
    backbone, worker = LazyModule("knowsweep.models.backbone"), LazyModule("knowsweep_editing.trials.worker")

_STEPS_TO_SCORE = 20  # scoring a case takes about as long as this many steps of training


class EditingSettings(Settings):
    model_config = ConfigDict(extra="ignore")  # the engine's own keys lie beside these

    backbone: BackboneSettings
    dataset: DatasetSettings
    editor: dict[str, Any]
    metrics: MetricSettings = MetricSettings()
    prompt_format: FormatSetting = "auto"
    mode: Mode = "single"
    sequence: SequenceSettings = SequenceSettings()
    scored_cases: PositiveInt | None = None
    drift: DriftSettings = DriftSettings()
    shard_cases: PositiveInt = 32
    save_edits: bool = False
    measure_bytes: bool = False
    judge: EndpointTeacher | None = None
    seed: int = 0
    search: Any = None
    protocol_version: int = PROTOCOL_VERSION

    def dataset_for(self, editor: Editor) -> DatasetSettings:
        """Neither a trained editor nor a search may see the cases that it reports."""
        needs: dict[SplitName, bool] = {
            "train": editor.trains and not self.dataset.train,
            "test": bool(self.search),
        }
        return self.dataset.holding_out(*(name for name, is_needed in needs.items() if is_needed))

    def metrics_for(self, cases: Sequence[Case]) -> MetricSettings:
        if self.metrics.likelihood and not any(case.probes[0].rival for case in cases):
            raise InputError("metrics.likelihood needs each edit's old answer, as the field ground_truth.")
        if self.judge and not self.metrics.generation:
            raise InputError("A judge marks generated answers, so it needs metrics.generation=true.")
        is_counterfact = self.dataset.name == "counterfact" or any(
            probe.metric == "locality_neighborhood" for case in cases for probe in case.probes
        )
        likelihood = is_counterfact if self.metrics.likelihood is None else self.metrics.likelihood
        return self.metrics.model_copy(update={"likelihood": likelihood})


class EditingTask:
    headline: Sequence[str] = (
        "generated_hmean",
        "avg",
        "efficacy",
        "generality",
        "locality",
        "portability",
        *(f"generated_{name}" for name in ("avg", "efficacy", "generality", "locality", "portability")),
        *("before_use", "use", "prompted_use"),
        *("score", "es", "ps", "ns"),
        "fluency",
        "immediate_avg",
        "before_perplexity",
        "perplexity",
        "before_choice_accuracy",
        "choice_accuracy",
    )
    tie_breaker = "avg"  # many settings have a generated locality of 0
    trade_off = TradeOff(
        "Edit success against locality", "locality", "edit success", ("efficacy", "generality")
    )
    inputs = ("dataset.path", "backbone.architectures", "drift.text", "drift.questions")

    def __init__(self) -> None:
        # A sweep plans many trials on the same files.
        self._locate, self._selector = cache(locate), Selector()
        self._questions, self._drift_set = QuestionLoader(), cache(DriftSettings.drift_set)

    def shared_settings(self, configs: Iterable[Config]) -> Config:
        """If one trial must hold a split out, all do."""
        held: set[SplitName] = set()
        for settings in map(EditingSettings.parse, configs):
            held |= set(settings.dataset_for(parse_editor(settings.editor)).hold_out)
        return {"dataset.hold_out": sorted(held)} if held else {}

    def plan(self, config: Config) -> Plan:
        settings = EditingSettings.parse(config)
        editor = parse_editor(settings.editor)
        editor.check_mode(settings.mode)
        dataset = settings.dataset_for(editor)
        selection = self._selector.select(dataset, editor.trains, settings.protocol_version)
        cases = selection.cases
        if "sequential" not in editor.modes and any(case.requests[1:] for case in cases):
            raise InputError(
                f"Some cases hold several edits. editor={editor.name} makes one: {editor.why_not}."
            )
        checkpoint = self._locate(settings.backbone)
        editor.check(checkpoint)

        text = TextSettings(
            prompt_format=format_for(settings.prompt_format, checkpoint.folder),
            instruction=dataset.instruction,
            max_target_tokens=dataset.max_target_tokens,
        )
        setup = Setup(backbone=checkpoint.fingerprint, text=text, seed=settings.seed)
        shared = editor.shared_needs(setup, checkpoint, selection.splits)
        metrics = settings.metrics_for(cases)
        whole = EditShard(setup, editor, metrics, shared, cases, settings.save_edits)
        whole = replace(whole, measures_bytes=settings.measure_bytes, is_searched=bool(settings.search))
        protocol = {
            **selection.title,
            "cases": len(cases),
            "prompt_format": text.prompt_format,
            "max_target_tokens": text.max_target_tokens,
            "content": selection.content,
            **({"judge": settings.judge.model} if settings.judge else {}),
        }
        shards: Sequence[Shard]
        group = stack = None
        if settings.mode == "single":
            drift = self._drift_set(settings.drift, self._questions)
            shares = [(case.id, drift.share(place, len(cases))) for place, case in enumerate(cases)]
            cuts, rungs = cut_into_shards(len(cases), settings.shard_cases, config)
            shards, stages = [replace(whole, cases=cases[part], drift=dict(shares[part])) for part in cuts], 0
            protocol |= {"drift": drift.content} if settings.drift != DriftSettings() else {}
            if (training := editor.training_settings()) is not None:
                data = dataset.model_dump(mode="json"), [(part.start, part.stop) for part in cuts]
                group = digest(training, setup.model_dump(), data)
                if editor.stacks and (room := settings.shard_cases // cuts[0].stop) > 1:
                    common = {key: value for key, value in training.items() if key not in editor.stacks}
                    stack = digest(common, setup.model_dump(), data), room
        else:
            sequence = settings.sequence if settings.mode == "sequential" else None
            drift = self._drift_set(settings.drift, self._questions, setup.backbone)
            making, scoring = cut_sequence(
                whole, sequence, drift, settings.shard_cases, settings.scored_cases
            )
            shards, stages, rungs = [*making, *scoring], len(making), []
            protocol |= {"mode": settings.mode, "step": making[0].step, "drift": drift.content}
            if settings.scored_cases and settings.scored_cases < len(cases):
                protocol |= {"scored_cases": settings.scored_cases}
        return Plan(
            lacks=metrics_lacking(cases, metrics) if settings.search else {},
            cost=checkpoint.parameters * len(cases) * (_STEPS_TO_SCORE + editor.stopping_point[0]),
            stages=stages,
            group=group,
            stack=stack,
            batched=[each for each in shared if each.kind == COVARIANCE],
            resident=checkpoint.resident(),
            rungs=rungs,
            shards=shards,
            protocol=protocol,
            settings={
                "editor": editor.model_dump(mode="json", exclude=set(_named_files(editor))),
                "backbone": checkpoint.label,
                "seed": settings.seed,
            },
            data=selection.checksums | editor.sources() | checkpoint.checksum,
        )

    def objective(self, config: Config) -> str:
        """An experiment is searched by the first metric of its table, which for a paper's is the paper's."""
        if experiment := config.get("experiment"):
            return str(experiment["metrics"][0])
        return "generated_hmean" if EditingSettings.parse(config).metrics.generation else "avg"

    def review(self, config: Config, records: Sequence[Record], folder: Path) -> Sequence[Record]:
        settings = EditingSettings.parse(config).judge
        return judge.judged(records, settings, folder) if settings else records

    def reduce(self, records: Sequence[Record]) -> Summary:
        stages = [record for record in records if "checkpoint" in record]
        cases = records[len(stages) :]
        rest = summarise_stages(stages, cases) if stages else Summary(drift_of(cases))
        return summarise(cases) | rest | trace_signal(cases)

    def input_files(self, config: Config) -> list[str]:
        """Names what `submit` uploads. Absolute paths are the cluster's own, and may not exist here."""
        settings = EditingSettings.parse(config)
        dataset, files = settings.dataset, list(_named_files(parse_editor(settings.editor)).values())
        training = named_dataset(dataset.train).path if dataset.train else None
        for path in filter(None, (dataset.path, training)):
            if not path.expanduser().is_absolute():
                files += find_splits(path).values() if path.is_dir() else [path]
        return [str(file) for file in files if isinstance(file, Path)]

    def panels(self, records: Sequence[Record], folder: Path) -> list[Panel]:
        return list(panels([record for record in records if "case" in record], self.reduce(records)))

    def best_files(self, folder: Path, with_text: bool) -> dict[str, bytes]:
        return shareable_edits(folder, with_text)

    def load(self, source: Checkpoint) -> Backbone:
        return backbone.Backbone(source.on_this_node())

    def run(
        self, loaded: Backbone, shard: EditShard | Stage | FinalShard, items: Items
    ) -> list[Record] | StageEnd:
        return worker.run(loaded, shard, items)

    def run_group(self, loaded: Backbone, shards: Sequence[EditShard], items: Items) -> list[list[Record]]:
        return worker.run_group(loaded, shards, items)


def _named_files(editor: Editor) -> dict[str, Path | AuxiliaryModel]:
    """Returns the editor's settings that name a file or a model, which W&B must not see."""
    return {name: value for name, value in editor if isinstance(value, Path | AuxiliaryModel)}
