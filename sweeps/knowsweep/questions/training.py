"""Trains and evaluates a `MultipleChoiceModel` on a worker, one epoch from one checkpoint to the next."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, cast
from uuid import UUID

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import gather_object
from transformers import get_linear_schedule_with_warmup

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Item, prefixed
from knowsweep.io.files import seed_from
from knowsweep.models.pretrained import Pretrained
from knowsweep.questions.distributed import accelerated
from knowsweep.questions.metrics import answered
from knowsweep.questions.model import MultipleChoiceModel
from knowsweep.questions.task import Epoch, Evaluation, SplitData, TrainingSettings
from knowsweep.task import CHECKPOINT, Items, Record, StageEnd

_BEST, _LATEST, _ADAM = "best/", "latest/", "adam/"


class Trainer[Data: SplitData, Example](ABC):
    """What a worker keeps between the jobs of a `MultipleChoiceTask`. It runs the task's shards."""

    def __init__(self, backbone: Pretrained) -> None:
        self.backbone = backbone
        self._auxiliary: dict[tuple[str, Any], Any] = {}
        self._inputs: dict[UUID, tuple[Sequence[Example], Sequence[Example]]] = {}  # of the latest trial

    @abstractmethod
    def build(self, data: Data) -> MultipleChoiceModel[Example]:
        """Returns a new model, as the settings in `data` describe it."""

    @abstractmethod
    def examples(self, data: Data, items: Items, training: bool = False) -> Sequence[Example]:
        """Returns the model's input for each question."""

    @abstractmethod
    def evaluate(self, shard: Evaluation[Data], items: Items) -> list[Record]:
        """Returns the records that `predict` gives, with the task's own measures and files added."""

    def run(self, shard: Any, items: Items) -> list[Record] | StageEnd:
        self._release()
        return self.train(shard, items) if isinstance(shard, Epoch) else self.evaluate(shard, items)

    def train(self, epoch: Epoch[Data], items: Items) -> StageEnd:
        if epoch.trial not in self._inputs:
            self._inputs.clear()
            train = self.examples(epoch.train, items, training=True)
            self._inputs[epoch.trial] = train, self.examples(epoch.valid, items)
        return run_epoch(
            epoch, partial(self.build, epoch.train), *self._inputs[epoch.trial], items.get(CHECKPOINT)
        )

    def predict(self, shard: Evaluation[Data], items: Items) -> tuple[list[Record], Any, Any, Any]:
        """Returns each question's record, and the best epoch's model with its inputs and probabilities."""
        model = self.restored(shard.data, best_weights(items[CHECKPOINT]))
        examples = self.examples(shard.data, items)
        found = model.probabilities(examples, shard.settings.precision)
        return answered(shard.data.questions, found, shard.transfer), model, examples, found

    def restored(self, data: Data, weights: Mapping[str, Any]) -> Any:
        model = self.build(data).to(self.backbone.device)
        model.restore(weights)
        return model

    def auxiliary[Source, Model](self, role: str, source: Source, load: Callable[[Source], Model]) -> Model:
        """Loads a model that artefacts need, such as a teacher. Only one is kept, since two may not fit."""
        if (role, source) not in self._auxiliary:
            self._release()
            self._auxiliary[role, source] = load(source)
        return cast("Model", self._auxiliary[role, source])

    def _release(self) -> None:
        self._auxiliary.clear()
        torch.cuda.empty_cache()


def best_weights(checkpoint: Item) -> dict[str, np.ndarray]:
    return checkpoint.part(_BEST)


def run_epoch[Example](
    epoch: Epoch[Any],
    build: Callable[[], MultipleChoiceModel[Example]],
    train: Sequence[Example],
    valid: Sequence[Example],
    checkpoint: Item | None,
) -> StageEnd:
    """Every random draw is seeded by the epoch's number, so a resumed trial repeats an unbroken one."""
    settings = epoch.settings
    with accelerated(settings.precision) as accelerator:
        torch.manual_seed(seed_from("weights", epoch.seed))
        model = build().to(accelerator.device)
        optimiser = _adamw(model, settings)
        if checkpoint:
            _resume(checkpoint, model, optimiser, accelerator)
        torch.manual_seed(seed_from("dropout", epoch.seed, epoch.number, accelerator.process_index))
        loss = _optimise(epoch, train, model, optimiser, accelerator)
        right = _validate(epoch, valid, model, accelerator)
        scaler = accelerator.scaler.state_dict() if accelerator.scaler else None

    facts = dict(checkpoint.facts) if checkpoint else {"right": -1}
    if right.count("1") > facts["right"] or not settings.patience:
        facts, arrays = {"right": right.count("1"), "epoch": epoch.number}, prefixed(_BEST, model.weights())
    else:
        arrays = prefixed(_BEST, best_weights(checkpoint or Item({})))
    # With few questions, warm-up lasts for many epochs, in which a lack of progress says nothing.
    steps = math.ceil(len(train) / settings.batch)
    warm_since = settings.warmup(steps) // steps
    last = epoch.number >= min(settings.epochs, max(facts["epoch"], warm_since) + (settings.patience or 1))
    if not last:
        arrays |= {} if facts["epoch"] == epoch.number else prefixed(_LATEST, model.weights())
        for index, state in optimiser.state_dict()["state"].items():
            arrays |= {f"{_ADAM}{index}/{name}": value.cpu().numpy() for name, value in state.items()}
    record = {"epoch": epoch.number, "loss": loss, "right": right} | (
        {} if settings.patience else {"kept": True}
    )
    return StageEnd(Item(facts | {"scaler": scaler}, arrays), record, last)


def _adamw(model: MultipleChoiceModel[Any], settings: TrainingSettings) -> torch.optim.AdamW:
    groups: dict[tuple[float, float], list[torch.Tensor]] = {}
    for name, parameter in model.trained().items():
        lr = (name.startswith("backbone.") and settings.backbone_lr) or settings.lr
        groups.setdefault((lr, settings.weight_decay * (parameter.ndim > 1)), []).append(parameter)
    # A schedule that begins after step 0 reads the peak rate from `initial_lr`.
    listed = [{"params": each, "initial_lr": lr, "weight_decay": wd} for (lr, wd), each in groups.items()]
    return torch.optim.AdamW(listed, fused=True)


def _resume(
    checkpoint: Item, model: MultipleChoiceModel[Any], optimiser: torch.optim.AdamW, accelerator: Accelerator
) -> None:
    model.restore(checkpoint.part(_LATEST) or best_weights(checkpoint))
    state: dict[int, dict[str, torch.Tensor]] = {}
    for key, value in checkpoint.part(_ADAM).items():
        index, name = key.split("/")
        state.setdefault(int(index), {})[name] = torch.tensor(value)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    if accelerator.scaler and checkpoint.facts["scaler"]:
        accelerator.scaler.load_state_dict(checkpoint.facts["scaler"])


def batches_of(questions: int, settings: TrainingSettings, seed: int, epoch: int) -> list[np.ndarray]:
    order = np.random.default_rng(seed_from("order", seed, epoch)).permutation(questions)
    return np.split(order, range(settings.batch, questions, settings.batch))


def _optimise[Example](
    epoch: Epoch[Any],
    examples: Sequence[Example],
    model: MultipleChoiceModel[Example],
    optimiser: torch.optim.Optimizer,
    accelerator: Accelerator,
) -> float:
    """Returns the mean loss. An update is the same however its batch is split among processes and passes."""
    settings, processes = epoch.settings, accelerator.num_processes
    answers = torch.tensor([each.answer for each in epoch.train.questions], device=accelerator.device)
    batches = batches_of(len(examples), settings, epoch.seed, epoch.number)
    steps, done = len(batches) * settings.epochs, len(batches) * (epoch.number - 1)
    # Accelerate would step a prepared schedule once for each process, so this one is left unprepared.
    schedule = get_linear_schedule_with_warmup(
        optimiser, settings.warmup(len(batches)), steps, last_epoch=done - 1
    )
    prepared, optimiser = accelerator.prepare(model.train(), optimiser)
    total = torch.zeros((), device=accelerator.device)
    for batch in batches:
        mine = batch[accelerator.process_index :: processes]
        # A process with nothing to do must still take part in the exchange of gradients.
        passes = np.array_split(mine, min(settings.accumulate, len(mine))) if len(mine) else [batch[:1]]
        for part in passes:
            with nullcontext() if part is passes[-1] else accelerator.no_sync(prepared):
                loss = prepared([examples[index] for index in part], answers[part]).sum() * bool(len(mine))
                accelerator.backward(loss * processes / len(batch))
            total += loss.detach()
        accelerator.clip_grad_norm_(model.parameters(), settings.clip)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    if not math.isfinite(mean := float(accelerator.reduce(total)) / len(examples)):
        raise InputError("The loss is NaN or infinite. Lower training.lr, or widen training.precision.")
    return mean


def _validate(
    epoch: Epoch[Any], examples: Sequence[Any], model: MultipleChoiceModel[Any], accelerator: Accelerator
) -> str:
    """Returns a string with a 1 for each question that the model gets right, and a 0 for the others."""
    mine = np.array_split(np.arange(len(examples)), accelerator.num_processes)[accelerator.process_index]
    found = model.probabilities([examples[index] for index in mine], epoch.settings.precision)
    questions = epoch.valid.questions
    marks = [str(int(each.argmax() == questions[i].answer)) for i, each in zip(mine, found, strict=True)]
    return "".join(gather_object(marks))
