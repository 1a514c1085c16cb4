"""Teaches MEND's networks to make edits that carry over to a rephrase and spare a locality probe."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import kl_div
from tqdm import tqdm

from knowsweep.io.artefacts import Artefact, Item
from knowsweep.io.files import seed_from
from knowsweep.models.backbone import Backbone
from knowsweep.models.batching import in_batches
from knowsweep.task import Items
from knowsweep_editing.data.cases import Case
from knowsweep_editing.data.encoding import Encoded
from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.editors.mend.network import (
    MendNetwork,
    edited_weights,
    has_gradient,
)
from knowsweep_editing.editors.mend.spec import MendSpec
from knowsweep_editing.interventions import Branch, Stack, WeightUpdate, hooks_for
from knowsweep_editing.training import TeacherForcing, pass_bytes
from knowsweep_editing.training.activations import inputs_to
from knowsweep_editing.training.forcing import LOSS_SCALE, gradient_factors
from knowsweep_editing.training.losses import row_means

_STATISTICS_CASES = 64
_STEP_SIZE_LR = 0.03  # for the logarithms of the edit's step sizes
_MAX_GRADIENT_NORM = 100.0


@dataclass(frozen=True)
class Episode:
    edit: Encoded
    rephrase: Encoded
    probe: Encoded


def meta_train(backbone: Backbone, artefacts: Sequence[Artefact], items: Items) -> list[Item]:
    return [_meta_train(backbone, MendSpec.parse(artefact.spec)) for artefact in artefacts]


def _meta_train(backbone: Backbone, spec: MendSpec) -> Item:
    settings, trainer = spec.settings, MetaTrainer(backbone, spec)
    network, generator = trainer.network, random.Random(seed_from("mend", spec.setup.seed))
    validation = [trainer.episode(case, spec.valid, generator) for case in spec.valid]
    trainer.measure_statistics(
        [trainer.episode(case, spec.train, generator) for case in spec.train[:_STATISTICS_CASES]]
    )
    groups: list[dict[str, Any]] = [
        {"params": network.blocks.parameters()},
        {"params": [network.log_steps], "lr": _STEP_SIZE_LR},
    ]
    optimiser = torch.optim.Adam(groups, lr=settings.meta_lr, fused=True)

    def weights() -> dict[str, Tensor]:
        return {name: value.cpu().clone() for name, value in network.state_dict().items()}

    losses, best = [trainer.loss(validation, learn=False)], weights()
    for step in tqdm(range(1, settings.meta_steps + 1), "meta-training", unit="step", delay=5, mininterval=5):
        optimiser.zero_grad()
        cases = generator.choices(spec.train, k=settings.meta_batch)
        trainer.loss([trainer.episode(case, spec.train, generator) for case in cases], learn=True)
        if torch.nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM).isfinite():
            optimiser.step()
        if step % settings.validate_every == 0 or step == settings.meta_steps:
            losses.append(trainer.loss(validation, learn=False))
            if losses[-1] < min(losses[:-1]):
                best = weights()
            elif len(losses) - 1 - losses.index(min(losses)) >= settings.patience:
                break
    return Item({"validation_losses": losses}, {name: value.numpy() for name, value in best.items()})


class MetaTrainer:
    def __init__(self, backbone: Backbone, spec: MendSpec) -> None:
        self._context, self._spec, self._lowest = (
            EditContext(backbone, spec.setup, {}),
            spec,
            min(spec.layers),
        )
        settings = spec.settings
        self.network = MendNetwork(
            edited_weights(backbone, spec.layers), settings.rank, settings.lr, spec.setup.seed
        )
        self._hidden: dict[tuple[int, ...], Tensor] = {}  # the layers below the edit run once for each text

    def episode(self, case: Case, split: Sequence[Case], generator: random.Random) -> Episode:
        """A case without a rephrase stands in for its own. Without a locality probe, another case does."""
        encode, stop_token = self._context.encoder.encode, self._spec.stop_token
        rephrase = generator.choice(
            [probe for probe in case.probes if probe.metric == "generality"] or case.probes[:1]
        )
        # A probe that is the edit's own prompt asks for the opposite of the edit, and swamps the loss.
        probes = [
            probe
            for probe in case.probes
            if probe.metric.startswith("locality") and probe.prompt.text != case.request.prompt.text
        ]
        probe = generator.choice(
            probes or [other.probes[0] for other in split if other is not case] or case.probes
        )
        return Episode(
            self._context.encode(case.request, stop_token),
            encode(rephrase.prompt.text, rephrase.continuation, stop_token),
            encode(probe.prompt.text, probe.continuation),
        )

    def measure_statistics(self, episodes: Sequence[Episode]) -> None:
        weights = self.network.weights
        by_case = [gradient_factors(self._forced([episode.edit]), weights) for episode in episodes]
        for index, weight in enumerate(weights):
            factors = torch.cat([each[index] for each in by_case])
            deviation, mean = torch.std_mean(factors[has_gradient(factors, weight)], 0, correction=0)
            self.network.means[index, : len(mean)] = mean
            self.network.deviations[index, : len(mean)] = deviation + 1e-7

    def loss(self, episodes: Sequence[Episode], learn: bool) -> float:
        """Returns the mean loss. With `learn`, its gradient is added to the network's."""
        backbone = self._context.backbone

        def cost(episode: Episode) -> int:
            return 2 * sum(pass_bytes(backbone, self._lowest, each) for each in vars(episode).values())

        with torch.set_grad_enabled(learn):
            losses = in_batches(
                lambda batch: self._losses(batch, len(episodes)), episodes, cost, backbone.budget
            )
        return sum(losses) / len(losses)

    def _losses(self, episodes: Sequence[Episode], total: int) -> list[float]:
        edits, count = [episode.edit for episode in episodes], len(episodes)
        factors = gradient_factors(self._forced(edits), self.network.weights)
        made: Stack = self.network(factors, [len(edit.inputs) for edit in edits])
        with torch.no_grad():
            unedited = self._forced([episode.probe for episode in episodes]).logits().log_softmax(-1)

        # Hooks write gradients straight into their factors, so those are leaves, joined to the network below.
        stack = Stack([Branch(each.weight, _leaf(each.a), _leaf(each.b)) for each in made.branches], count)
        forced = self._forced(
            [episode.rephrase for episode in episodes] + [episode.probe for episode in episodes]
        )
        logits = forced.logits(
            hooks_for(forced.pack, [WeightUpdate(stack, slot) for slot in range(count)] * 2)
        )
        drift = kl_div(
            logits[-len(unedited) :].log_softmax(-1), unedited, log_target=True, reduction="none"
        ).sum(-1)
        losses = self._spec.settings.edit_weight * forced.losses(logits)[:count] + row_means(
            drift, forced.lengths[count:]
        )
        if torch.is_grad_enabled():
            (LOSS_SCALE * losses.sum()).backward()
            gradients = [leaf.grad / (LOSS_SCALE * total) for leaf in stack.factors if leaf.grad is not None]
            torch.autograd.backward(made.factors, gradients)
        return losses.tolist()

    def _forced(self, examples: Sequence[Encoded]) -> TeacherForcing:
        backbone, rows = self._context.backbone, [tuple(example.inputs) for example in examples]
        if new := [row for row in dict.fromkeys(rows) if row not in self._hidden]:
            self._hidden |= {
                row: state.cpu()
                for row, state in zip(new, inputs_to(backbone, self._lowest, new), strict=True)
            }
        device = self.network.weights[0].device
        return TeacherForcing(
            backbone, examples, self._lowest, [self._hidden[row].to(device) for row in rows]
        )


def _leaf(factor: Tensor | None) -> Tensor:
    assert factor is not None
    leaf = factor.detach().requires_grad_()
    leaf.grad = torch.empty_like(leaf)
    return leaf
