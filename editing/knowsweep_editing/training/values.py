"""The δ optimiser: what one module should output at the subject's last token, for the target to follow."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import torch
from torch import Tensor, nn
from torch.nn.functional import kl_div

from knowsweep.models.backbone import Backbone
from knowsweep.models.decoder import Hook
from knowsweep.models.packing import KeyValues, Pack
from knowsweep_editing.covariance.specs import ValueSettings
from knowsweep_editing.editors.memit.prompts import Contexts
from knowsweep_editing.evaluation.decoding import forcing
from knowsweep_editing.training.activations import inputs_to, record
from knowsweep_editing.training.adam import descend
from knowsweep_editing.training.losses import row_means, token_losses
from knowsweep_editing.training.updates import pass_bytes


def value_bytes(backbone: Backbone, layer: int, case: Contexts) -> int:
    sizes = backbone.token_bytes
    longest = max(len(context.example.inputs) for context in case.all)
    # The keys and values are stored once, and copied for each pass.
    return sum(
        pass_bytes(backbone, layer, each.tail) + longest * (2 * sizes.past + sizes.forward)
        for each in case.all
    )


def find_values(
    backbone: Backbone,
    layer: int,
    sites: Sequence[nn.Module],
    cases: Sequence[Contexts],
    settings: ValueSettings,
) -> tuple[Tensor, list[list[float]]]:
    """Each case's new output of each site on its bare prompt, [cases, sites, features], and its losses.

    Each site has a δ of its own, and the lowest is in `layer`. δ reaches neither lower layers nor earlier
    tokens, so a step runs only from the subject and that layer on.
    """
    rows, each = [context for case in cases for context in case.all], len(cases[0].all)
    hidden = inputs_to(backbone, layer, [row.example.inputs for row in rows])
    past = KeyValues(max(len(row.example.inputs) for row in rows))
    heads = Pack([row.head for row in rows], backbone.device, past=past)
    head_states = torch.cat([state[: len(row.head)] for row, state in zip(rows, hidden, strict=True)])

    def at_subjects(hooks: Sequence[tuple[nn.Module, Hook]] = ()) -> Tensor:
        """The pass goes on to the last attention, and so fills `past`."""
        last = backbone.part(backbone.layers - 1, "attention")
        with backbone.starting_at(layer, head_states):
            outputs = [output for _, output in record(backbone, heads, [*sites, last], hooks)[:-1]]
        return torch.stack(
            [output[heads.ends[::each] - 1].to(outputs[0].device) for output in outputs], 1
        ).float()

    def adding(tokens: Tensor, slots: list[int]) -> list[tuple[nn.Module, Hook]]:
        def add(site: int, _: Tensor, output: Tensor) -> Tensor:
            added = delta[slots, site].repeat_interleave(each, 0).to(output)
            return output.index_add(0, tokens.to(output.device), added)

        return [(module, partial(add, site)) for site, module in enumerate(sites)]

    unedited = at_subjects()
    norms = unedited.norm(dim=-1)
    delta = torch.zeros_like(unedited)
    first_essences: list[Tensor] = []

    @lru_cache(maxsize=1)
    def prepared(live: tuple[int, ...]) -> Callable[[], Tensor]:
        chosen = [slot * each + index for slot in live for index in range(each)]
        tails, starts = [rows[row].tail for row in chosen], [rows[row].subject for row in chosen]
        pack, read = forcing(tails, backbone.device, starts=starts, past=past, borrow=chosen)
        states = torch.cat([hidden[row][start:] for row, start in zip(chosen, starts, strict=True)])
        lengths = [len(tail.continuation) for tail in tails]
        labels = torch.tensor([token for tail in tails for token in tail.continuation])
        essences, slots = torch.tensor(lengths).cumsum(0)[each - 1 :: each] - 1, list(live)
        hooks = adding(pack.firsts, slots)

        def losses() -> Tensor:
            assert delta.grad is not None
            delta.grad.zero_()
            with backbone.starting_at(layer, states):
                by_token, now = token_losses(backbone.logits(pack, read, hooks), labels, essences)
            if not first_essences:  # δ is still zero
                first_essences.append(now.detach())
            drift = kl_div(first_essences[0][slots], now, log_target=True, reduction="none").sum(-1)
            decay: Tensor = (delta[slots].norm(dim=-1) / norms[slots] ** 2).mean(1).to(drift.device)
            loss: Tensor = row_means(by_token, lengths).view(-1, each)[:, :-1].mean(1)
            return loss + settings.kl_weight * drift + settings.weight_decay * decay

        return losses

    def constrain() -> None:
        delta.mul_((settings.max_norm * norms / delta.norm(dim=-1)).clamp(max=1)[..., None])

    curves = descend(
        [delta],
        lambda live: prepared(live)(),
        lr=settings.lr,
        steps=settings.steps,
        fp16=backbone.dtype == torch.float16,
        stop_below=settings.stop_loss,
        constrain=constrain,
    )
    if len(sites) > 1:  # the lower δs change what the upper sites give
        return at_subjects(adding(heads.ends - 1, list(range(len(cases))))), curves
    return unedited + delta, curves
