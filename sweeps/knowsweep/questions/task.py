"""A trial that trains and is then examined, as shards. None of this imports torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from pydantic import ConfigDict, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact
from knowsweep.models.files import BackboneSettings, ModelFiles, Precision
from knowsweep.questions.datasets import QuestionLoader, QuestionSettings, Split
from knowsweep.questions.questions import Question
from knowsweep.settings import Config, Settings
from knowsweep.task import PROTOCOL_VERSION, Plan, Resident

_BYTES_PER_TRAINED_PARAMETER = 16  # in fp32: itself, its gradient and Adam's two moments


class TrainingSettings(Settings):
    lr: PositiveFloat
    backbone_lr: PositiveFloat | None = None
    epochs: PositiveInt
    patience: PositiveInt = 5
    batch: PositiveInt  # questions in one update, over all processes and passes
    accumulate: PositiveInt = 1
    warmup_steps: NonNegativeInt = 0
    weight_decay: NonNegativeFloat = 0
    clip: PositiveFloat = 1
    precision: Precision = "fp32"
    processes: PositiveInt = 1


class ChoiceSettings(Settings):
    model_config = ConfigDict(extra="ignore")  # the engine's own keys lie beside these

    backbone: BackboneSettings
    dataset: QuestionSettings
    transfer: dict[str, QuestionSettings] = {}  # noqa: RUF012 (further sets that the trained model answers)
    training: TrainingSettings
    save_model: bool = True
    seed: int = 0
    protocol_version: int = PROTOCOL_VERSION


class Material(Protocol):
    """Questions, with whatever a task needs in order to put them to its model."""

    @property
    def questions(self) -> Sequence[Question]: ...

    @property
    def needs(self) -> Sequence[Artefact]: ...

    @property
    def exam_needs(self) -> Sequence[Artefact]:
        """What an exam needs besides."""


@dataclass(frozen=True)
class Epoch[M: Material]:
    number: int  # from 1
    settings: TrainingSettings
    seed: int
    train: M
    valid: M

    @property
    def needs(self) -> list[Artefact]:
        return [*self.train.needs, *self.valid.needs]


@dataclass(frozen=True)
class Exam[M: Material]:
    material: M
    settings: TrainingSettings
    save_model: bool = False
    transfer: str | None = None

    @property
    def needs(self) -> Sequence[Artefact]:
        return [*self.material.needs, *self.material.exam_needs]


def trained_resident(files: ModelFiles, trains_backbone: bool, processes: int) -> Resident:
    resident, more = files.resident(), trains_backbone * files.parameters * _BYTES_PER_TRAINED_PARAMETER
    if resident.gpus > 1:
        raise InputError("This model trains on one GPU a process. For more GPUs, raise training.processes.")
    return replace(
        resident,
        host_bytes=resident.host_bytes + 2 * more,  # a checkpoint is a second copy
        gpu_bytes=resident.gpu_bytes + more,
        processes=processes,
    )


def plan_training[M: Material](
    settings: ChoiceSettings,
    config: Config,
    library: QuestionLoader,
    material: Callable[[Split], M],
    resident: Resident,
) -> Plan:
    """The task adds its own `settings` and `data`."""
    dataset, training = settings.dataset, settings.training
    train, valid = library.for_training(dataset)
    scored = library.for_scoring(dataset)
    answered = sum(question.answer is not None for question in scored.questions)
    if config.get("search") and not answered:
        raise InputError(
            f"The {dataset.split} split of {dataset.name} has no answers, so a search cannot score its "
            "winner on it. Give labelled questions as dataset.files.test, or add '~search.final'."
        )
    own = {file.resolve() for file in dataset.split_files().values()}
    others = {
        name: library.for_scoring(each, any(file.resolve() in own for file in each.split_files().values()))
        for name, each in settings.transfer.items()
    }
    lessons = material(train), material(valid)
    epochs = [Epoch(number + 1, training, settings.seed, *lessons) for number in range(training.epochs)]
    exams = [Exam(material(scored), training, settings.save_model)]
    exams += [Exam(material(split), training, transfer=name) for name, split in others.items()]
    splits = {f"{dataset.name} train": train, f"{dataset.name} valid": valid}
    splits |= {f"{dataset.name} {dataset.split}": scored} | {f"transfer {n}": s for n, s in others.items()}
    shards: list[Epoch[M] | Exam[M]] = [*epochs, *exams]
    protocol = {"dataset": dataset.name, "split": dataset.split, "cases": len(scored.questions)}
    if settings.protocol_version > 1:
        protocol["dataset"] = dataset.title
        if 0 < answered < len(scored.questions):  # the others get a prediction, and no score
            protocol |= {"cases": answered, "unanswered": len(scored.questions) - answered}
    return Plan(
        resident=resident,
        shards=shards,
        stages=len(epochs),
        # Not after the first epoch, which may be all warm-up.
        rungs=[2**power for power in range(1, 20) if 3 * 2**power <= 2 * len(epochs)],
        protocol=protocol | {"content": scored.content[:8]},
        settings={
            "training": training.model_dump(),
            "dataset": {"train_limit": dataset.train_limit, "train_seed": dataset.train_seed},
            "seed": settings.seed,
        },
        data={name: split.checksum for name, split in splits.items()},
    )


def question_files(config: Config) -> list[str]:
    """For `submit`. Absolute paths are the cluster's own, and may not exist here."""
    settings = ChoiceSettings.parse(config)
    return [
        str(file)
        for dataset in (settings.dataset, *settings.transfer.values())
        if dataset.path and not dataset.path.expanduser().is_absolute()
        for file in dataset.split_files().values()
    ]
