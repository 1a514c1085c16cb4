"""Corrupted runs again with one site restored, computing only what the site can change."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import groupby, product

import torch
from torch import Tensor, nn

from knowsweep.models.backbone import Part
from knowsweep.models.batching import in_batches
from knowsweep.models.decoder import Hook
from knowsweep.models.packing import Pack
from knowsweep_editing.tracing.runs import PARTS, Runs

_PASS_OVERHEAD_TOKENS = 20  # reading the weights once costs about as much as this many tokens
_BATCH_SHARE = 16  # the runs themselves hold the rest of the batch's memory


@dataclass(frozen=True)
class Site:
    """In one noise sample, one token takes its clean `part` in `layers`. It is not before the subject.

    With `severed`, that token's other part keeps its corrupted value throughout.
    """

    prompt: int
    sample: int
    token: int
    part: Part
    layers: range
    severed: Part | None = None

    @property
    def first_layer(self) -> int:
        """Blocks below this one run as in the corrupted run, but for an output that is simply replaced."""
        return self.layers.start + (self.part == "hidden")


@torch.no_grad()
def restore(runs: Runs, sites: Sequence[Site]) -> Tensor:
    """Returns the answer's probability with each site restored."""
    sizes, layers = runs.backbone.token_bytes, runs.backbone.layers

    def tokens(site: Site) -> int:
        return len(runs.prompts[site.prompt].ids) - site.token

    # Sites share a pass with others of their first layer, or of a lower one if that is the smaller waste.
    passes: dict[int, list[Site]] = {}
    for first, group in groupby(
        sorted(sites, key=lambda site: site.first_layer), lambda site: site.first_layer
    ):
        alike, lower = list(group), max(passes, default=first)
        joins = sum(map(tokens, alike)) * (first - lower) < _PASS_OVERHEAD_TOKENS * (layers - first)
        passes.setdefault(lower if joins else first, []).extend(alike)

    probabilities: dict[Site, float] = {}
    for members in passes.values():
        distinct = list(dict.fromkeys(members))
        found = in_batches(
            lambda batch: _Rerun(runs, batch).probabilities(),
            distinct,
            lambda site: _BATCH_SHARE * (tokens(site) * sizes.forward + 2 * sizes.logits),
            runs.backbone.budget,
        )
        probabilities.update(zip(distinct, found, strict=True))
    return torch.tensor([probabilities[site] for site in sites])


class _Rerun:
    """One pass. Each row starts at its site's token, and all start at the lowest of their first layers."""

    def __init__(self, runs: Runs, sites: Sequence[Site]) -> None:
        self._runs, self._sites = runs, sites
        self._first, self._last = min(site.first_layer for site in sites), runs.backbone.layers - 1
        self._pack = pack = Pack(
            [runs.prompts[site.prompt].ids[site.token :] for site in sites],
            runs.backbone.device,
            [site.token for site in sites],
            runs.past,
            borrow=[runs.row(site.prompt, site.sample) for site in sites],
        )
        # Where each site's token lies in the clean run, and each of this pass's tokens in the corrupted run.
        self._in_clean = torch.tensor([runs.clean_index(site.prompt, site.token) for site in sites])
        firsts = torch.tensor([runs.corrupted_index(site.prompt, site.sample, site.token) for site in sites])
        self._in_corrupted = torch.arange(len(pack.ids)) + (firsts - pack.firsts)[pack.row_of_token]
        # In the first layer nothing has reached later tokens yet, unless the layer's input was restored.
        input_intact = torch.tensor([site.layers.start >= self._first for site in sites])
        self._unchanged = input_intact[pack.row_of_token].index_fill_(0, pack.firsts, False)

        self._restored: dict[tuple[Part, int], list[int]] = {}
        self._severed: dict[Part | None, list[int]] = {}
        for row, site in enumerate(sites):
            self._severed.setdefault(site.severed, []).append(row)
            for layer in site.layers:
                self._restored.setdefault((site.part, layer), []).append(row)

    def probabilities(self) -> list[float]:
        runs, backbone, layers = self._runs, self._runs.backbone, range(self._first, self._last + 1)
        hooks: list[tuple[nn.Module, Hook]] = [
            (backbone.part(layer, part), partial(self._patch, part, layer))
            for part, layer in product(PARTS, layers)
        ]
        if self._first:
            hidden = runs.corrupted["hidden", self._first - 1][self._in_corrupted]
            hidden = self._patch("hidden", self._first - 1, hidden, hidden)
        else:
            hidden = runs.corrupted_embeddings[self._in_corrupted]
            hooks.append((backbone.embeddings, lambda _, __: hidden))
        with ExitStack() as stack:
            for layer in layers:
                if not (needed := self._mlp_needed(layer)).all():
                    stack.enter_context(backbone.mlp_only_at(layer, needed.nonzero()[:, 0]))
            stack.enter_context(backbone.starting_at(self._first, hidden))
            logits = backbone.logits(self._pack, self._pack.ends - 1, hooks)
        return runs.probability(logits, [site.prompt for site in self._sites]).tolist()

    def _patch(self, part: Part, layer: int, _: Tensor, output: Tensor) -> Tensor:
        firsts, corrupted = self._pack.firsts, self._runs.corrupted[part, layer]
        if rows := self._restored.get((part, layer)):
            output[firsts[rows]] = self._runs.clean[part, layer][self._in_clean[rows]]
        if rows := self._severed.get(part):
            output[firsts[rows]] = corrupted[self._in_corrupted[firsts[rows]]]
        if (part, layer) == ("mlp", self._first):
            output[self._unchanged] = corrupted[self._in_corrupted[self._unchanged]]
        return output

    def _mlp_needed(self, layer: int) -> Tensor:
        """The MLP is most of a layer's work, so it skips outputs that are replaced or never read."""
        needed = ~self._unchanged if layer == self._first else torch.ones_like(self._unchanged)
        needed[self._pack.firsts[self._restored.get(("mlp", layer), []) + self._severed.get("mlp", [])]] = (
            False
        )
        if layer == self._last:
            needed &= torch.zeros_like(needed).index_fill_(0, self._pack.ends - 1, True)
        return needed
