"""The clean and the corrupted runs of some prompts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, product
from typing import get_args

import torch
from torch import Tensor, nn

from knowsweep.models.backbone import Backbone, Part
from knowsweep.models.decoder import Hook
from knowsweep.models.packing import KeyValues, Pack

PARTS: tuple[Part, ...] = get_args(Part)
type Activations = dict[tuple[Part, int], Tensor]  # by part and layer, each [packed tokens, features]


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


class Runs:
    """Records every layer's attention, MLP and block output. Corrupted runs hold only each prompt's tail."""

    def __init__(self, backbone: Backbone, prompts: Sequence[Corruption], differentiable: bool = False):
        self.backbone, self.prompts = backbone, prompts
        self.clean: Activations = {}
        self.corrupted: Activations = {}
        self.past = KeyValues(max(len(prompt.ids) for prompt in prompts))
        self._run_clean()
        with torch.set_grad_enabled(differentiable):
            self._run_corrupted()

    def row(self, prompt: int, sample: int) -> int:
        """Returns its place among the corrupted runs, and so in `past`."""
        return self._first_rows[prompt] + sample

    def clean_index(self, prompt: int, token: int) -> int:
        return self._clean_firsts[prompt] + token

    def corrupted_index(self, prompt: int, sample: int, token: int) -> int:
        return self._corrupted_firsts[self.row(prompt, sample)] + token - self.prompts[prompt].subject.start

    def by_sample(self, corrupted: Tensor, prompt: int) -> Tensor:
        """Returns one prompt's share of a corrupted run's tensor, as [samples, tail, features]."""
        samples, tail = self.prompts[prompt].samples, len(self.prompts[prompt].tail)
        first = self._corrupted_firsts[self.row(prompt, 0)]
        return corrupted[first : first + samples * tail].view(samples, tail, -1)

    def clean_tail(self, clean: Tensor, prompt: int) -> Tensor:
        """Returns one prompt's share of a clean run's tensor, as [tail, features]."""
        first = self.clean_index(prompt, self.prompts[prompt].subject.start)
        return clean[first : first + len(self.prompts[prompt].tail)]

    def probability(self, logits: Tensor, prompts: Sequence[int]) -> Tensor:
        """Returns the probability of each row's answer, given the prompt that the row belongs to."""
        return logits.softmax(-1)[range(len(prompts)), [self.answers[prompt] for prompt in prompts]].cpu()

    @torch.no_grad()
    def _run_clean(self) -> None:
        pack = Pack([prompt.ids for prompt in self.prompts], self.backbone.device, past=self.past)
        logits = self.backbone.logits(pack, pack.ends - 1, self._recorders(self.clean))
        self.answers: list[int] = [
            top if prompt.answer is None else prompt.answer
            for prompt, top in zip(self.prompts, logits.argmax(-1).tolist(), strict=True)
        ]
        self.clean_probability = self.probability(logits, range(len(self.prompts)))
        self._clean_firsts: list[int] = pack.firsts.tolist()

    def _run_corrupted(self) -> None:
        prompts, samples = self.prompts, [prompt.samples for prompt in self.prompts]
        owners = [index for index, count in enumerate(samples) for _ in range(count)]
        self.past.keep(owners)
        starts = [prompts[owner].subject.start for owner in owners]
        pack = Pack([prompts[owner].tail for owner in owners], self.backbone.device, starts, self.past)
        self._first_rows = [0, *accumulate(samples)]
        self._corrupted_firsts: list[int] = pack.firsts.tolist()

        def corrupt(_: Tensor, embedded: Tensor) -> Tensor:
            for index, prompt in enumerate(prompts):
                self.by_sample(embedded, index)[:, : len(prompt.subject)] += prompt.noise.to(embedded)
            self.corrupted_embeddings = embedded.requires_grad_(torch.is_grad_enabled())
            return embedded

        hooks = [(self.backbone.embeddings, corrupt), *self._recorders(self.corrupted)]
        logits = self.backbone.logits(pack, pack.ends - 1, hooks)
        self.corrupted_probability = self.probability(logits, owners).split(samples)

    def _recorders(self, record: Activations) -> Iterator[tuple[nn.Module, Hook]]:
        def keep(part: Part, layer: int, _: Tensor, output: Tensor) -> Tensor:
            record[part, layer] = output
            return output

        for part, layer in product(PARTS, range(self.backbone.layers)):
            yield self.backbone.part(layer, part), partial(keep, part, layer)
