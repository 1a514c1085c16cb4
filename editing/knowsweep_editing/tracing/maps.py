"""Token-by-layer maps of the answer's probability: every site rerun, or a share of them and an estimate."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch

from knowsweep.models.backbone import Part
from knowsweep_editing.tracing.estimate import Estimate
from knowsweep_editing.tracing.reruns import Site, restore
from knowsweep_editing.tracing.runs import PARTS, Runs
from knowsweep_editing.tracing.spec import TraceSettings

_TOKENS_AN_ESTIMATE = 12  # its solve is cubic, so longer subjects are estimated in pieces


@dataclass(frozen=True)
class Rows:
    """Some tokens' rows of one prompt's map for one part."""

    prompt: int
    part: Part
    tokens: range

    def site(self, sample: int, token: int, layer: int, layers: int, method: TraceSettings) -> Site:
        where = (self.prompt, sample, token)
        if self.part != "hidden" and method.isolation == "window":
            start = layer - method.window // 2
            return Site(*where, self.part, range(max(0, start), min(layers, start + method.window)))
        other: dict[Part, Part] = {"attention": "mlp", "mlp": "attention"}
        return Site(*where, "hidden", range(layer, layer + 1), other.get(self.part))


def exact_maps(runs: Runs, wanted: Sequence[Rows], method: TraceSettings) -> list[np.ndarray]:
    layers, samples = runs.backbone.layers, method.noise_samples
    sites = [
        rows.site(sample, token, layer, layers, method)
        for rows in wanted
        for token, layer, sample in product(rows.tokens, range(layers), range(samples))
    ]
    means = restore(runs, sites).view(-1, layers, samples).mean(-1)
    return [each.numpy() for each in means.split([len(rows.tokens) for rows in wanted])]


def fast_maps(runs: Runs, wanted: Sequence[Rows], method: TraceSettings, by_token: bool) -> list[np.ndarray]:
    """`by_token` makes every row good by itself, and not only the rows' sum."""
    layers, size = runs.backbone.layers, 1 if by_token else _TOKENS_AN_ESTIMATE
    pieces = [
        [Rows(rows.prompt, rows.part, rows.tokens[i : i + size]) for i in range(0, len(rows.tokens), size)]
        for rows in wanted
    ]
    terms = _first_order_effects(runs)
    estimates = {rows: _prior(runs, terms, rows, method) for split in pieces for rows in split}
    corrupted = [probability.detach().numpy() for probability in runs.corrupted_probability]

    while asked := {rows: cells for rows, estimate in estimates.items() if (cells := estimate.wanted())}:
        sites = [
            rows.site(sample, rows.tokens[token], layer, layers, method)
            for rows, cells in asked.items()
            for sample, token, layer in cells
        ]
        answers = restore(runs, sites).split([len(cells) for cells in asked.values()])
        for (rows, cells), restored in zip(asked.items(), answers, strict=True):
            estimates[rows].update(restored.numpy() - corrupted[rows.prompt][[cell[0] for cell in cells]])
    return [
        np.concatenate([estimates[rows].effects + corrupted[rows.prompt].mean() for rows in split]).clip(0, 1)
        for split in pieces
    ]


def _first_order_effects(runs: Runs) -> dict[tuple[int, Part], np.ndarray]:
    """Returns (clean − corrupted) · gradient for each prompt and part, as [samples, tail, layers]."""
    # Only relative sizes matter, and dividing keeps small probabilities from underflowing in fp16.
    objective = [each.sum() / each.detach().mean().clamp(min=1e-30) for each in runs.corrupted_probability]
    gradients = dict(
        zip(runs.corrupted, torch.autograd.grad(objective, [*runs.corrupted.values()]), strict=True)
    )

    def effect(prompt: int, key: tuple[Part, int]) -> torch.Tensor:
        change = runs.clean_tail(runs.clean[key], prompt) - runs.by_sample(
            runs.corrupted[key].detach(), prompt
        )
        return (change.float() * runs.by_sample(gradients[key], prompt)).sum(-1).nan_to_num(0, 0, 0).cpu()

    layers = range(runs.backbone.layers)
    return {
        (prompt, part): torch.stack([effect(prompt, (part, layer)) for layer in layers], -1).double().numpy()
        for prompt, part in product(range(len(runs.prompts)), PARTS)
    }


def _prior(
    runs: Runs, terms: dict[tuple[int, Part], np.ndarray], rows: Rows, method: TraceSettings
) -> Estimate:
    layers, prompt = runs.backbone.layers, runs.prompts[rows.prompt]
    sites = [rows.site(0, 0, layer, layers, method) for layer in range(layers)]
    tokens = np.array(rows.tokens)
    effects = terms[rows.prompt, sites[0].part][:, tokens - prompt.subject.start]
    if sites[0].part == "hidden":
        # A hidden state acts through every layer above it.
        effects, members = -np.diff(effects, append=0), np.triu(np.ones((layers, layers)))
    else:
        members = np.array([[layer in site.layers for layer in range(layers)] for site in sites], dtype=float)
    return Estimate(effects, members, len(prompt.ids) - tokens)
