"""What tasks that train on multiple-choice questions share on the driver. Nothing here imports torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Protocol
from uuid import UUID, uuid4

from pydantic import ConfigDict, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact
from knowsweep.models.files import BackboneSettings, ModelFiles, Precision, find_model
from knowsweep.questions.datasets import QuestionLoader, QuestionSettings, Split
from knowsweep.questions.metrics import learning_curves
from knowsweep.questions.questions import LETTERS, Question
from knowsweep.report.panels import Panel
from knowsweep.settings import Config, Settings
from knowsweep.task import PROTOCOL_VERSION, Items, Plan, Record, Resident, Shard

_WARMUP_STEPS = 200
_HEAD = 1_000_000  # about how many parameters train above a frozen backbone
_BYTES_PER_TRAINED_PARAMETER = 16  # in fp32: itself, its gradient and Adam's two moments


class TrainingSettings(Settings):
    lr: PositiveFloat
    backbone_lr: PositiveFloat | None = None
    epochs: PositiveInt
    patience: PositiveInt | None = 5  # None runs every epoch, and keeps the last
    batch: PositiveInt  # questions in one update, over all processes and passes
    accumulate: PositiveInt = 1
    warmup_steps: NonNegativeInt | None = 0
    weight_decay: NonNegativeFloat = 0
    clip: PositiveFloat = 1
    precision: Precision = "fp32"
    processes: PositiveInt = 1

    def warmup(self, steps_an_epoch: int) -> int:
        if self.warmup_steps is None:
            return min(_WARMUP_STEPS, 3 * self.epochs * steps_an_epoch // 100)
        return self.warmup_steps


class MultipleChoiceSettings(Settings):
    model_config = ConfigDict(extra="ignore")  # the engine's own keys lie beside these

    backbone: BackboneSettings
    dataset: QuestionSettings
    transfer: dict[str, QuestionSettings] = {}  # noqa: RUF012 (further sets that the trained model answers)
    training: TrainingSettings
    save_model: bool = True
    seed: int = 0
    protocol_version: int = PROTOCOL_VERSION


class SplitData(Protocol):
    """One split's questions, with the artefacts from which a task makes its model's inputs."""

    @property
    def questions(self) -> Sequence[Question]: ...

    @property
    def needs(self) -> Sequence[Artefact]: ...

    @property
    def evaluation_needs(self) -> Sequence[Artefact]:
        """Evaluation takes these artefacts as well as `needs`."""


@dataclass(frozen=True)
class Epoch[Data: SplitData]:
    number: int  # from 1
    settings: TrainingSettings
    seed: int
    train: Data
    valid: Data
    trial: UUID  # the same for all epochs of one plan

    @property
    def needs(self) -> list[Artefact]:
        return [*self.train.needs, *self.valid.needs]


@dataclass(frozen=True)
class Evaluation[Data: SplitData]:
    data: Data
    settings: TrainingSettings
    save_model: bool = False
    transfer: str | None = None

    @property
    def needs(self) -> Sequence[Artefact]:
        return [*self.data.needs, *self.data.evaluation_needs]


def lettered(options: Sequence[str]) -> str:
    """Writes options as `(a) first (b) second`."""
    return " ".join(f"({letter}) {option}" for letter, option in zip(LETTERS, options, strict=False))


class MultipleChoiceTask:
    """A trial is a run of epochs and then evaluations. A subclass adds `plan`, `reduce` and `load`.

    `load` returns a `knowsweep.questions.training.Trainer`, which runs the shards.
    """

    def __init__(self) -> None:
        # A sweep plans many trials on the same files.
        self._find_model, self._loader = cache(find_model), QuestionLoader()

    def input_files(self, config: Config) -> list[str]:
        """Lists the files that `submit` uploads. Absolute paths are the cluster's, and may not exist here."""
        settings = MultipleChoiceSettings.parse(config)
        return [
            str(file)
            for dataset in (settings.dataset, *settings.transfer.values())
            if dataset.path and not dataset.path.expanduser().is_absolute()
            for file in dataset.split_files().values()
        ]

    def panels(self, records: Sequence[Record], folder: Path) -> list[Panel]:
        return learning_curves(records)

    def run(self, loaded: Any, shard: Shard, items: Items) -> Any:
        return loaded.run(shard, items)

    def _backbone(self, settings: MultipleChoiceSettings) -> ModelFiles:
        self._loader.for_training(settings.dataset)  # bad questions are refused before a long download
        return self._find_model(settings.backbone)

    def _plan[Data: SplitData](
        self,
        settings: MultipleChoiceSettings,
        config: Config,
        backbone: ModelFiles,
        data_of: Callable[[Split], Data],
        trains_backbone: bool,
    ) -> Plan:
        """The subclass adds its own `settings` and `data` to this plan."""
        dataset, training, loader = settings.dataset, settings.training, self._loader
        resident = _resident(backbone, trains_backbone, training.processes)
        (train, valid), scored = loader.for_training(dataset), loader.for_scoring(dataset)
        answered = sum(question.answer is not None for question in scored.questions)
        if config.get("search") and not answered:
            raise InputError(
                f"The {dataset.split} split of {dataset.name} has no answers, so a search cannot score its "
                "winner on it. Give labelled questions as dataset.files.test, or add '~search.final'."
            )
        own = {file.resolve() for file in dataset.split_files().values()}
        transfer = {
            name: loader.for_scoring(each, any(file.resolve() in own for file in each.split_files().values()))
            for name, each in settings.transfer.items()
        }
        data = data_of(train), data_of(valid), uuid4()
        shards: list[Shard] = [Epoch(n + 1, training, settings.seed, *data) for n in range(training.epochs)]
        shards += [Evaluation(data_of(scored), training, settings.save_model)]
        shards += [Evaluation(data_of(split), training, transfer=name) for name, split in transfer.items()]
        splits = {f"{dataset.name} train": train, f"{dataset.name} valid": valid}
        splits[f"{dataset.name} {dataset.split}"] = scored
        splits |= {f"transfer {name}": split for name, split in transfer.items()}
        protocol = {"dataset": dataset.name, "split": dataset.split, "cases": len(scored.questions)}
        if settings.protocol_version > 1:
            protocol["dataset"] = dataset.title
            if 0 < answered < len(scored.questions):  # the others get a prediction, and no score
                protocol |= {"cases": answered, "unanswered": len(scored.questions) - answered}
        return Plan(
            resident=resident,
            shards=shards,
            stages=training.epochs,
            cost=len(train.questions) * training.epochs * (backbone.parameters if trains_backbone else _HEAD),
            # No rung follows the first epoch, which may be all warm-up.
            rungs=[2**power for power in range(1, 20) if 3 * 2**power <= 2 * training.epochs],
            protocol=protocol | {"content": scored.content[:8]},
            settings={
                "training": training.model_dump(),
                "dataset": {"train_limit": dataset.train_limit, "train_seed": dataset.train_seed},
                "seed": settings.seed,
                "backbone": backbone.label,
            },
            data={name: split.checksum for name, split in splits.items()} | backbone.checksum,
        )


def _resident(files: ModelFiles, trains_backbone: bool, processes: int) -> Resident:
    resident, more = files.resident(), trains_backbone * files.parameters * _BYTES_PER_TRAINED_PARAMETER
    if resident.gpus > 1:
        raise InputError("This model trains on one GPU a process. For more GPUs, raise training.processes.")
    host_bytes = resident.host_bytes + 2 * more  # a checkpoint is a second copy
    return replace(resident, host_bytes=host_bytes, gpu_bytes=resident.gpu_bytes + more, processes=processes)
