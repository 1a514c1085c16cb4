"""The δ optimiser: what one module should output at the subject's last token, for the target to follow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import kl_div

from knowsweep.models.backbone import Backbone
from knowsweep.models.decoder import Hook
from knowsweep.models.packing import KeyValues, Pack
from knowsweep_editing.data.encoding import Encoded
from knowsweep_editing.training.activations import capture, inputs_to
from knowsweep_editing.training.adam import Curves, Stop, run_adam
from knowsweep_editing.training.forcing import forcing_pack, pass_bytes
from knowsweep_editing.training.losses import row_means, token_losses


@dataclass(frozen=True)
class SubjectPrompt:
    example: Encoded
    subject: int  # the position of its last token, where δ is added

    @property
    def head(self) -> list[int]:
        return self.example.prompt[: self.subject + 1]

    @property
    def tail(self) -> Encoded:
        """The tokens that a change at the subject can reach."""
        return Encoded(self.example.prompt[self.subject :], self.example.continuation, [])


@dataclass(frozen=True)
class ValuePrompts:
    """The texts on which one case's δ is optimised."""

    prompts: list[SubjectPrompt]  # the bare prompt, then any prefixed ones
    essence: SubjectPrompt  # "<subject> is a", whose next token should stay as it was

    @classmethod
    def at_last_token(cls, example: Encoded) -> Self:
        """For an objective with no KL term, whose essence prompt is therefore the shortest there is."""
        unused = SubjectPrompt(Encoded(example.prompt[:1], [0], []), 0)
        return cls([SubjectPrompt(example, len(example.prompt) - 1)], unused)

    @property
    def all(self) -> list[SubjectPrompt]:
        return [*self.prompts, self.essence]


@dataclass(frozen=True)
class LossTerms:
    """What an objective is made of, for each case that is still training."""

    nll: Tensor  # [cases], the target's mean cross-entropy
    kl: Tensor  # [cases], the drift of the next token after the essence prompt
    decay: Tensor  # [cases, sites], ‖δ‖ / ‖the site's unedited output‖²
    is_predicted: Callable[[], Tensor]  # [cases], whether every token of the target is the likeliest


# Gives each case's loss, and perhaps whether it has converged, whatever its loss.
type Objective = Callable[[LossTerms], tuple[Tensor, Tensor | None]]


def value_bytes(backbone: Backbone, layer: int, case: ValuePrompts) -> int:
    sizes = backbone.token_bytes
    longest = max(len(each.example.inputs) for each in case.all)
    # The keys and values are stored once, and copied for each pass.
    return sum(
        pass_bytes(backbone, layer, each.tail) + longest * (2 * sizes.past + sizes.forward)
        for each in case.all
    )


def find_values(
    backbone: Backbone,
    layer: int,
    sites: Sequence[nn.Module],
    cases: Sequence[ValuePrompts],
    objective: Objective,
    stops: Sequence[Stop],
    *,
    lr: float,
    max_norm: float = 1e9,
    earlier: Callable[[Pack], Sequence[tuple[nn.Module, Hook]]] = lambda _: (),
) -> list[tuple[Tensor, Curves]]:
    """Returns for each stop the sites' new outputs on the bare prompts, [cases, sites, features], and losses.

    Each site has a δ of its own, and the lowest is in `layer`. δ reaches neither lower layers nor earlier
    tokens, so a step runs only from the subject and that layer on. `max_norm` limits δ, as a multiple of
    the output that it is added to. `earlier` gives hooks that change the tokens before the subjects.
    """
    rows, each = [row for case in cases for row in case.all], len(cases[0].all)
    hidden = inputs_to(backbone, layer, [row.example.inputs for row in rows])
    past = KeyValues(max(len(row.example.inputs) for row in rows))
    heads = Pack([row.head for row in rows], backbone.device, past=past)
    head_states = torch.cat([state[: len(row.head)] for row, state in zip(rows, hidden, strict=True)])

    def at_subjects(hooks: Sequence[tuple[nn.Module, Hook]] = ()) -> Tensor:
        """The pass goes on to the last attention, and so fills `past`."""
        last = backbone.part(backbone.layers - 1, "attention")
        with backbone.starting_at(layer, head_states):
            outputs = [
                output
                for _, output in capture(backbone, heads, [*sites, last], [*earlier(heads), *hooks])[:-1]
            ]
        return torch.stack(
            [output[heads.ends[::each] - 1].to(outputs[0].device) for output in outputs], 1
        ).float()

    def adding(tokens: Tensor, slots: list[int], delta: Tensor) -> list[tuple[nn.Module, Hook]]:
        def add(site: int, _: Tensor, output: Tensor) -> Tensor:
            added = delta[slots, site].repeat_interleave(each, 0).to(output)
            return output.index_add(0, tokens.to(output.device), added)

        return [(module, partial(add, site)) for site, module in enumerate(sites)]

    unedited = at_subjects()
    norms = unedited.norm(dim=-1)
    delta = torch.zeros_like(unedited)
    first_essences: list[Tensor] = []
    converged: Tensor | None = None

    @lru_cache(maxsize=1)
    def prepared(live: tuple[int, ...]) -> Callable[[], Tensor]:
        chosen = [slot * each + index for slot in live for index in range(each)]
        tails, starts = [rows[row].tail for row in chosen], [rows[row].subject for row in chosen]
        pack, read = forcing_pack(tails, backbone.device, starts=starts, past=past, borrow=chosen)
        states = torch.cat([hidden[row][start:] for row, start in zip(chosen, starts, strict=True)])
        lengths = [len(tail.continuation) for tail in tails]
        labels = torch.tensor([token for tail in tails for token in tail.continuation])
        essences, slots = torch.tensor(lengths).cumsum(0)[each - 1 :: each] - 1, list(live)
        hooks = adding(pack.firsts, slots, delta)

        def by_case(by_token: Tensor) -> Tensor:
            return row_means(by_token, lengths).view(-1, each)[:, :-1].mean(1)

        def losses() -> Tensor:
            nonlocal converged
            assert delta.grad is not None
            delta.grad.zero_()
            with backbone.starting_at(layer, states):
                logits = backbone.logits(pack, read, hooks)
            by_token, now = token_losses(logits, labels, essences)
            if not first_essences:  # δ is still zero
                first_essences.append(now.detach())
            drift = kl_div(first_essences[0][slots], now, log_target=True, reduction="none").sum(-1)
            decay = (delta[slots].norm(dim=-1) / norms[slots] ** 2).to(drift.device)

            def is_predicted() -> Tensor:
                return by_case((logits.argmax(-1) != labels.to(logits.device)).float()) == 0

            loss, converged = objective(LossTerms(by_case(by_token), drift, decay, is_predicted))
            return loss

        return losses

    def constrain() -> None:
        delta.mul_((max_norm * norms / delta.norm(dim=-1)).clamp(max=1)[..., None])

    def values(delta: Tensor) -> Tensor:
        if len(sites) > 1:  # the lower δs change what the upper sites give
            return at_subjects(adding(heads.ends - 1, list(range(len(cases))), delta))
        return unedited + delta

    options: dict[str, Any] = {"converged": lambda: converged, "constrain": constrain}
    fp16 = backbone.dtype == torch.float16
    ends = run_adam([delta], lambda live: prepared(live)(), stops, lr=lr, fp16=fp16, **options)
    return [(values(found), curves) for (found,), curves in ends]
