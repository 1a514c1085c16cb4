"""WISE's side memories: how they learn, merge and are chosen. Each is held as its change from `down`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Self

import torch
from torch import Tensor, nn

from knowsweep.io.artefacts import Item
from knowsweep.io.files import seed_from
from knowsweep.models.decoder import Hook
from knowsweep.models.packing import Pack
from knowsweep.task import Record
from knowsweep_editing.data.cases import Prompt, Request
from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.editors.edits import EditSet, Steps, Tensors
from knowsweep_editing.interventions import Intervention
from knowsweep_editing.training import Backward, TeacherForcing, capture

if TYPE_CHECKING:
    from knowsweep_editing.editors.wise import Wise


class SideMemories(EditSet):
    def __init__(self, editor: Wise, context: EditContext, requests: Sequence[Request], tensors: Tensors):
        self._editor, self.context, self.requests = editor, context, list(requests)
        (self._weight,) = (weight,) = editor.down_weights(context.backbone)
        held = tensors or {"changes": torch.empty(0, weight.inputs, weight.outputs), "least": torch.empty(0)}
        # `least` is each memory's smallest edit activation.
        self._changes, self._least = (
            held[name].to(weight.device, copy=True) for name in ("changes", "least")
        )
        self.losses: list[float] = []  # of the latest edit

    def grow(self, shared: Sequence[Item], steps: Steps) -> Iterator[None]:
        editor = self._editor
        for step in steps:
            for request in step:
                if len(self.requests) % editor.shard_edits == 0:
                    self._changes = torch.cat(
                        [self._changes, self._changes.new_zeros(1, *self._changes.shape[1:])]
                    )
                    self._least = torch.cat([self._least, self._least.new_full([1], torch.inf)])
                self._learn(request, *(each.facts["texts"] for each in shared))
                self.requests.append(request)
                if (
                    editor.merged_shards > 1
                    and len(self.requests) % (editor.shard_edits * editor.merged_shards) == 0
                ):
                    self._merge()
            yield

    def intervention(self, prompt: Prompt) -> Routing:
        positions = range(len(self.context.encoder.encode(prompt.text).prompt))
        return Routing(self._weight.module, positions, self._changes, self._editor.threshold * self._least)

    def tensors(self) -> dict[str, Tensor]:
        return {"changes": self._changes, "least": self._least}

    def notes(self, prompts: Sequence[Prompt]) -> Record:
        return {"losses": self.losses}

    def _learn(self, request: Request, prefixes: Sequence[str], unrelated: Sequence[str]) -> None:
        editor, weight, backbone, encode = (
            self._editor,
            self._weight,
            self.context.backbone,
            self.context.encoder.encode,
        )
        examples = [
            encode(before + request.prompt.text, request.target, editor.stop_token)
            for before in ["", *(f"{prefix}. " for prefix in prefixes)]
        ]
        forced = TeacherForcing.from_tokens(backbone, examples, weight.layer)
        other = encode(unrelated[len(self.requests) % len(unrelated)]).prompt
        ((other_keys, _),) = capture(backbone, Pack([other], backbone.device), [weight.module])
        spans = [
            slice(first, first + len(each.prompt))
            for first, each in zip(forced.pack.firsts.tolist(), examples, strict=True)
        ]
        change, keys = self._changes[-1:].clone().requires_grad_(), list[Tensor]()

        def activations(added: Tensor) -> Tensor:
            return torch.stack([added[span].norm(dim=-1).mean() for span in spans])

        def loss() -> Tensor:
            change.grad, added = None, []

            def add(source: Tensor, output: Tensor) -> Tensor:
                keys[:] = [source.float()]
                added.append(keys[0] @ change[0])
                return (output + added[0]).to(output.dtype)

            nll = forced.losses(forced.logits([(weight.module, add)])).mean()
            edited, outside = activations(added[0]), (other_keys.float() @ change[0]).norm(dim=-1).mean()
            margins = (
                outside - editor.most_unrelated,
                editor.least_edited - edited,
                editor.least_gap - edited + outside,
            )
            # As in the authors' code, each margin is averaged over the prompts that miss it.
            missed = sum(each.relu().sum() / (each > 0).sum().clamp(min=1) for each in margins)
            return (nll.to(change.device) + missed)[None]

        shard = len(self.requests) // editor.shard_edits
        rates = editor.lr * shard_mask(self.context.setup.seed, shard, change.shape, editor.trained_share)
        rates, backward = rates.to(change.device), Backward([change], backbone.dtype == torch.float16)
        self.losses = []
        for _ in range(editor.steps):
            self.losses.append((now := loss()).item())
            if self.losses[-1] < editor.stop_loss:
                break
            backward(now, loss)
            assert change.grad is not None
            change.detach().addcmul_(rates, change.grad, value=-1).clamp_(-editor.bound, editor.bound)
        self._changes[-1] = change.detach()[0]
        self._least[-1] = self._least[-1].minimum(activations(keys[0] @ self._changes[-1]).mean())

    def _merge(self) -> None:
        from peft.utils.merge_utils import ties  # noqa: PLC0415 (it takes seconds, and few runs merge)

        kept = -self._editor.merged_shards
        merged = ties(list(self._changes[kept:]), self._least.new_ones(-kept), self._editor.density)
        self._changes = torch.cat([self._changes[:kept], merged[None]])
        self._least = torch.cat([self._least[:kept], self._least[kept:].amin(0, keepdim=True)])


@lru_cache(maxsize=1)
def shard_mask(seed: int, shard: int, shape: torch.Size, share: float) -> Tensor:
    """Marks the elements that a shard trains. They are drawn on the CPU, to be the same on every device."""
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed_from("wise", seed, shard))) < share


@dataclass(eq=False)
class Routing(Intervention):
    """Takes the memory that the prompt activates most, if that passes its threshold, for the whole answer."""

    module: nn.Module
    positions: range  # of the prompt
    changes: Tensor  # [memories, inputs, outputs]
    thresholds: Tensor
    chosen: int | None = None  # set by the pass that holds the prompt

    @classmethod
    def hooks(cls, pack: Pack, rows: Mapping[int, Self]) -> Iterator[tuple[nn.Module, Hook]]:
        firsts, ends = pack.firsts.tolist(), pack.ends.tolist()
        starts = pack.positions.cpu()[pack.firsts].tolist()

        def apply(module: nn.Module, source: Tensor, output: Tensor) -> Tensor:
            output = output.clone()
            for row, routing in rows.items():
                if routing.module is module:
                    keys = source[firsts[row] : ends[row]].float()
                    if starts[row] == 0:
                        routing._choose(keys[routing.positions.start : routing.positions.stop])
                    if routing.chosen is not None:
                        output[firsts[row] : ends[row]] += (keys @ routing.changes[routing.chosen]).to(
                            output.dtype
                        )
            return output

        for module in {routing.module for routing in rows.values()}:
            yield module, partial(apply, module)

    def after(self, tokens: int) -> Self:
        return replace(
            self, positions=range(max(0, self.positions.start + tokens), self.positions.stop + tokens)
        )

    def _choose(self, keys: Tensor) -> None:
        activation, best = (keys @ self.changes).norm(dim=-1).mean(1).max(0)
        self.chosen = None if activation <= self.thresholds[best] else int(best)
