"""The clean and corrupted runs of some prompts, and reruns of them with sites restored."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate, chain, product
from typing import get_args

import torch
from torch import Tensor, nn

from knowsweep.toolkit.backbone import Backbone, Hook, Part
from knowsweep.toolkit.batching import in_batches
from knowsweep.toolkit.packing import KeyValues, Pack

PARTS: tuple[Part, ...] = get_args(Part)
Activations = dict[tuple[Part, int], Tensor]


@dataclass(frozen=True)
class Corruption:
    """A prompt whose `subject` tokens get `noise`, [samples, subject tokens, features]."""

    ids: Sequence[int]
    subject: range
    noise: Tensor
    answer: int | None = None

    @property
    def samples(self) -> int:
        return len(self.noise)

    @property
    def tail(self) -> Sequence[int]:
        """The tokens that the noise can reach."""
        return self.ids[self.subject.start :]


@dataclass(frozen=True)
class Site:
    """A rerun in which one token takes its clean `part` in `layers`.

    With `severed`, that token's other part keeps its corrupted value throughout.
    """

    prompt: int
    token: int
    part: Part
    layers: range
    severed: Part | None = None

    @property
    def first_layer(self) -> int:
        """Blocks below this one run as in the corrupted run, but for an output that is simply replaced."""
        return self.layers.start + (self.part == "hidden")


class Runs:
    """Holds every layer's attention, MLP and block output in the clean and the corrupted runs."""

    def __init__(self, backbone: Backbone, prompts: Sequence[Corruption], differentiable: bool = False):
        self.backbone, self.prompts = backbone, prompts
        self.clean: Activations = {}
        self.corrupted: Activations = {}
        device = backbone.device

        past = KeyValues(max(len(prompt.ids) for prompt in prompts))
        pack = Pack([prompt.ids for prompt in prompts], device, past=past)
        with torch.no_grad():
            logits = backbone.logits(pack, pack.ends - 1, self._recorders(self.clean))
        top = logits.argmax(-1).tolist()
        self.answers = [top[i] if prompt.answer is None else prompt.answer for i, prompt in enumerate(prompts)]
        self.clean_probability = _probability(logits, self.answers)
        self._clean_firsts: list[int] = pack.firsts.tolist()

        owners = [index for index, prompt in enumerate(prompts) for _ in range(prompt.samples)]
        past.keep(owners)
        self._past = past
        starts = [prompts[owner].subject.start for owner in owners]
        pack = Pack([prompts[owner].tail for owner in owners], device, starts, self._past)
        self._first_rows = [0, *accumulate(prompt.samples for prompt in prompts)]
        self._corrupted_firsts: list[int] = pack.firsts.tolist()

        def corrupt(_: Tensor, embedded: Tensor) -> Tensor:
            for index, prompt in enumerate(prompts):
                self.by_sample(embedded, index)[:, : len(prompt.subject)] += prompt.noise.to(embedded)
            self._embedded = embedded.requires_grad_(differentiable)
            return embedded

        with torch.set_grad_enabled(differentiable):
            hooks = [(backbone.embeddings, corrupt), *self._recorders(self.corrupted)]
            logits = backbone.logits(pack, pack.ends - 1, hooks)
            probability = _probability(logits, [self.answers[owner] for owner in owners])
            self.corrupted_probability = probability.split([prompt.samples for prompt in prompts])

    def by_sample(self, corrupted: Tensor, prompt: int) -> Tensor:
        """One prompt's share of a corrupted run's tensor, as [samples, tail, features]."""
        samples, tail = self.prompts[prompt].samples, len(self.prompts[prompt].tail)
        first = self._corrupted_firsts[self._first_rows[prompt]]
        return corrupted[first : first + samples * tail].unflatten(0, (samples, tail))

    def clean_tail(self, clean: Tensor, prompt: int) -> Tensor:
        """One prompt's share of a clean run's tensor, as [tail, features]."""
        first, corruption = self._clean_firsts[prompt], self.prompts[prompt]
        return clean[first + corruption.subject.start : first + len(corruption.ids)]

    @torch.no_grad()
    def restore(self, reruns: Sequence[tuple[Site, int]]) -> Tensor:
        """The answer's probability in each (site, noise sample). Sites lie at or after their subject's start."""
        sizes = self.backbone.token_bytes

        def cost(index: int) -> int:
            site = reruns[index][0]
            return (len(self.prompts[site.prompt].ids) - site.token) * sizes.forward + 2 * sizes.logits

        by_layer: dict[int, list[int]] = {}
        for index, (site, _) in enumerate(reruns):
            by_layer.setdefault(site.first_layer, []).append(index)
        probabilities = torch.empty(len(reruns))
        for indices in by_layer.values():
            probabilities[indices] = torch.tensor(
                in_batches(
                    lambda batch: self._rerun([reruns[index] for index in batch]),
                    indices,
                    cost,
                    self.backbone.batch_bytes // 16,
                )
            )
        return probabilities

    def _rerun(self, reruns: Sequence[tuple[Site, int]]) -> list[float]:
        """Only what a site can change is computed: from its token on, and from its first layer up."""
        sites = [site for site, _ in reruns]
        rows = [self._first_rows[site.prompt] + sample for site, sample in reruns]
        pack = Pack(
            [self.prompts[site.prompt].ids[site.token :] for site in sites],
            self.backbone.device,
            [site.token for site in sites],
            self._past,
            borrow=rows,
        )
        # Where each site's token lies in the clean and the corrupted pack.
        in_clean = torch.tensor([self._clean_firsts[site.prompt] + site.token for site in sites])
        in_corrupted = torch.tensor(
            [
                self._corrupted_firsts[row] + site.token - self.prompts[site.prompt].subject.start
                for site, row in zip(sites, rows, strict=True)
            ]
        )
        tokens = torch.arange(len(pack.ids)) + (in_corrupted - pack.firsts)[pack.row_of_token]

        first, last = sites[0].first_layer, self.backbone.layers - 1
        # In a window's first layer only the site's token has changed yet.
        opens_window = torch.tensor([site.part != "hidden" for site in sites])
        unchanged = opens_window[pack.row_of_token].index_fill_(0, pack.firsts, False)

        @cache
        def replaced(part: Part, layer: int) -> tuple[list[int], list[int]]:
            """The rows whose site takes this output from the clean run, and from the corrupted run."""
            return (
                [row for row, site in enumerate(sites) if site.part == part and layer in site.layers],
                [row for row, site in enumerate(sites) if site.severed == part],
            )

        def patch(part: Part, layer: int, _: Tensor, output: Tensor) -> Tensor:
            restored, severed = replaced(part, layer)
            if restored:
                output[pack.firsts[restored]] = self.clean[part, layer][in_clean[restored]]
            if severed:
                output[pack.firsts[severed]] = self.corrupted[part, layer][in_corrupted[severed]]
            if (part, layer) == ("mlp", first):
                output[unchanged] = self.corrupted[part, layer][tokens[unchanged]]
            return output

        hooks: list[tuple[nn.Module, Hook]] = [
            (self.backbone.part(layer, part), partial(patch, part, layer))
            for part, layer in product(PARTS[:2], range(first, last + 1))
        ]
        if first:
            hidden = self.corrupted["hidden", first - 1][tokens]
            hidden = patch("hidden", first - 1, hidden, hidden)
        else:
            hidden = self._embedded[tokens]
            hooks.append((self.backbone.embeddings, lambda _, __: hidden))
        with ExitStack() as stack:
            # The MLP is most of a layer's work, so it skips outputs that are replaced or never read.
            for layer in range(first, last + 1):
                needed = ~unchanged if layer == first else torch.ones_like(unchanged)
                needed[pack.firsts[list(chain(*replaced("mlp", layer)))]] = False
                if layer == last:
                    needed &= torch.zeros_like(needed).index_fill_(0, pack.ends - 1, True)
                if not needed.all():
                    stack.enter_context(self.backbone.mlp_only_at(layer, needed.nonzero()[:, 0]))
            stack.enter_context(self.backbone.starting_at(first, hidden))
            logits = self.backbone.logits(pack, pack.ends - 1, hooks)
        return _probability(logits, [self.answers[site.prompt] for site in sites]).tolist()

    def _recorders(self, record: Activations) -> Iterator[tuple[nn.Module, Hook]]:
        def keep(part: Part, layer: int, _: Tensor, output: Tensor) -> Tensor:
            record[part, layer] = output
            return output

        for part, layer in product(PARTS, range(self.backbone.layers)):
            yield self.backbone.part(layer, part), partial(keep, part, layer)


def _probability(logits: Tensor, answers: Sequence[int]) -> Tensor:
    return logits.softmax(-1)[range(len(answers)), answers].cpu()
