"""One epoch of training a `Chooser`, from a checkpoint to the next."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import gather_object

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Item, prefixed
from knowsweep.io.files import seed_from
from knowsweep.questions.distributed import accelerated
from knowsweep.questions.model import Chooser
from knowsweep.questions.task import Epoch, TrainingSettings
from knowsweep.task import StageEnd

_BEST, _LATEST, _ADAM = "best/", "latest/", "adam/"


def best_weights(checkpoint: Item) -> dict[str, np.ndarray]:
    return checkpoint.part(_BEST)


def run_epoch[Example](
    epoch: Epoch[Any],
    build: Callable[[], Chooser[Example]],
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
        loss = _teach(epoch, train, model, optimiser, accelerator)
        right = _marks(epoch, valid, model, accelerator)
        scaler = accelerator.scaler.state_dict() if accelerator.scaler else None

    facts = dict(checkpoint.facts) if checkpoint else {"right": -1}
    if right.count("1") > facts["right"]:
        facts, arrays = {"right": right.count("1"), "epoch": epoch.number}, prefixed(_BEST, model.weights())
    else:
        arrays = prefixed(_BEST, best_weights(checkpoint or Item({})))
    # With few questions, warm-up lasts for many epochs, in which a lack of progress says nothing.
    warm_since = settings.warmup_steps // math.ceil(len(train) / settings.batch)
    last = epoch.number >= min(settings.epochs, max(facts["epoch"], warm_since) + settings.patience)
    if not last:
        arrays |= {} if facts["epoch"] == epoch.number else prefixed(_LATEST, model.weights())
        arrays |= {
            f"{_ADAM}{index}/{name}": value.cpu().numpy()
            for index, state in optimiser.state_dict()["state"].items()
            for name, value in state.items()
        }
    record = {"epoch": epoch.number, "loss": loss, "right": right}
    return StageEnd(Item(facts | {"scaler": scaler}, arrays), record, last)


def _adamw(model: Chooser[Any], settings: TrainingSettings) -> torch.optim.AdamW:
    groups: dict[tuple[float, float], list[torch.Tensor]] = {}
    for name, parameter in model.trained().items():
        lr = (name.startswith("backbone.") and settings.backbone_lr) or settings.lr
        groups.setdefault((lr, settings.weight_decay * (parameter.ndim > 1)), []).append(parameter)
    return torch.optim.AdamW(
        [{"params": each, "peak_lr": lr, "weight_decay": decay} for (lr, decay), each in groups.items()],
        fused=True,
    )


def _resume(
    checkpoint: Item, model: Chooser[Any], optimiser: torch.optim.AdamW, accelerator: Accelerator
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


def _teach[Example](
    epoch: Epoch[Any],
    examples: Sequence[Example],
    model: Chooser[Example],
    optimiser: torch.optim.Optimizer,
    accelerator: Accelerator,
) -> float:
    """The mean loss. An update is the same however its batch is shared among processes and passes."""
    settings, processes = epoch.settings, accelerator.num_processes
    answers = torch.tensor([each.answer for each in epoch.train.questions], device=accelerator.device)
    batches = batches_of(len(examples), settings, epoch.seed, epoch.number)
    prepared, optimiser = accelerator.prepare(model.train(), optimiser)
    total = torch.zeros((), device=accelerator.device)
    for step, batch in enumerate(batches, start=(epoch.number - 1) * len(batches)):
        for group in optimiser.param_groups:
            group["lr"] = group["peak_lr"] * _share_of_peak(step, len(batches) * settings.epochs, settings)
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
        optimiser.zero_grad()
    if not math.isfinite(mean := float(accelerator.reduce(total)) / len(examples)):
        raise InputError("The loss is NaN or infinite. Lower training.lr, or widen training.precision.")
    return mean


def _share_of_peak(step: int, steps: int, settings: TrainingSettings) -> float:
    if step < settings.warmup_steps:
        return step / settings.warmup_steps
    return (steps - step) / (steps - settings.warmup_steps)


def _marks[Example](
    epoch: Epoch[Any], examples: Sequence[Example], model: Chooser[Example], accelerator: Accelerator
) -> str:
    """A 1 for each question that the model gets right, else a 0."""
    mine = np.array_split(np.arange(len(examples)), accelerator.num_processes)[accelerator.process_index]
    found = model.probabilities([examples[index] for index in mine], epoch.settings.precision)
    questions = epoch.valid.questions
    marks = [str(int(each.argmax() == questions[i].answer)) for i, each in zip(mine, found, strict=True)]
    return "".join(gather_object(marks))
