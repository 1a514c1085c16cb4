"""AnyEdit (Jiang et al. 2025): MEMIT for a long target, with a δ before each of its chunks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Literal

from pydantic import PositiveFloat, PositiveInt

from knowsweep.io.artefacts import Item
from knowsweep_editing.data.cases import Request
from knowsweep_editing.data.encoding import Encoded
from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.editors.edits import MergedUpdate, mean_curve
from knowsweep_editing.editors.lazy import batching, interventions, linalg, packing, torch, training
from knowsweep_editing.editors.memit import Memit
from knowsweep_editing.editors.memit.steps import LayerStep

if TYPE_CHECKING:
    from torch import Tensor, nn

    from knowsweep.models.decoder import Hook


@dataclass
class _Text:
    """An edit's prompt and target, with what has been found for its chunks so far."""

    example: Encoded
    chunk_tokens: int
    values: list[Tensor] = field(default_factory=list)  # each [sites, features]
    losses: list[list[float]] = field(default_factory=list)

    @property
    def positions(self) -> range:
        """Those of the tokens before the chunks."""
        return range(len(self.example.prompt) - 1, len(self.example.inputs), self.chunk_tokens)

    def chunk(self, index: int) -> training.ValuePrompts:
        tokens, start = self.example.prompt + self.example.continuation, self.positions[index] + 1
        return training.ValuePrompts.at_last_token(
            Encoded(tokens[:start], tokens[start : start + self.chunk_tokens], [])
        )


class AnyEdit(Memit):
    chunk_tokens: PositiveInt = 40
    prefixes: Literal[0] = 0
    kl_weight: Literal[0] = 0
    covariance_weight: PositiveFloat

    def request_bytes(self, context: EditContext, shared: Sequence[Item], request: Request) -> int:
        text, layer = self._text(context, request), self.delta_sites(context)[0]
        return max(
            training.value_bytes(context.backbone, layer, text.chunk(i)) for i in range(len(text.positions))
        )

    def solve(
        self,
        context: EditContext,
        shared: Sequence[Item],
        requests: Sequence[Request],
        so_far: MergedUpdate | None,
    ) -> tuple[interventions.Stack, list[list[float]]]:
        texts = self.in_batches(context, shared, requests, partial(self._optimise, context))
        steps, sites = self.layer_steps(context), self.delta_sites(context)[1]
        inverses: list[Tensor | None] = [*self.factors(context, shared[1:])] or [None] * len(steps)
        # The texts whose keys are solved for together, by slot.
        groups = [range(len(texts))] if so_far else [range(i, i + 1) for i in range(len(texts))]
        stack = interventions.Stack([], len(groups))
        for step, inverse in zip(steps, inverses, strict=True):
            seen, alone = _keys_and_outputs(context, step, stack, texts), []
            for group in groups:
                keys = torch.cat([seen[i][0] for i in group]).double()
                chosen = torch.cat([seen[i][0][list(texts[i].positions)] for i in group]).double()
                wanted = torch.stack(
                    [each[sites.index(step.site)] for i in group for each in texts[i].values]
                )
                lacking = wanted.to(keys.device) - torch.cat([seen[i][1] for i in group]).to(keys.device)
                directions = _directions(chosen, keys, inverse, self.covariance_weight).float()
                branch = interventions.Branch(step.weight, directions[None], step.share * lacking[None])
                alone.append(interventions.Stack([branch], 1))
            added = interventions.Stack.side_by_side(alone).branches
            stack = interventions.Stack([*stack.branches, *added], len(groups))
        return stack, [mean_curve(text.losses) for text in texts]

    def _text(self, context: EditContext, request: Request) -> _Text:
        return _Text(context.encode(request, self.stop_token), self.chunk_tokens)

    def _optimise(self, context: EditContext, requests: Sequence[Request]) -> list[_Text]:
        """Finds the values of all first chunks, then with those in place all second chunks, and so on."""
        texts, (layer, sites) = [self._text(context, each) for each in requests], self.delta_sites(context)
        for index in range(max(len(text.positions) for text in texts)):
            live = [text for text in texts if index < len(text.positions)]
            ((values, losses),) = training.find_values(
                context.backbone,
                layer,
                sites,
                [text.chunk(index) for text in live],
                self.objective,
                [self.stopping_point],
                lr=self.lr,
                max_norm=self.max_norm,
                earlier=partial(_earlier_values, live, sites),
            )
            for text, value, curve in zip(live, values, losses, strict=True):
                text.values.append(value)
                text.losses.append(curve)
        return texts


def _earlier_values(
    texts: Sequence[_Text], sites: Sequence[nn.Module], pack: packing.Pack
) -> list[tuple[nn.Module, Hook]]:
    if not texts[0].values:
        return []
    firsts = pack.firsts[:: len(pack.firsts) // len(texts)].tolist()
    tokens = torch.tensor(
        [
            first + at
            for first, text in zip(firsts, texts, strict=True)
            for at in text.positions[: len(text.values)]
        ]
    )
    values = torch.stack([value for text in texts for value in text.values])

    def put(site: int, _: Tensor, output: Tensor) -> Tensor:
        return output.index_copy(0, tokens.to(output.device), values[:, site].to(output))

    return [(module, partial(put, site)) for site, module in enumerate(sites)]


def _keys_and_outputs(
    context: EditContext, step: LayerStep, so_far: interventions.Stack, texts: Sequence[_Text]
) -> list[tuple[Tensor, Tensor]]:
    """Returns each text's keys at every token, and its site's outputs before each chunk."""
    backbone = context.backbone

    def run(batch: Sequence[int]) -> list[tuple[Tensor, Tensor]]:
        pack = packing.Pack(rows := [texts[i].example.inputs for i in batch], backbone.device)
        updates = [interventions.WeightUpdate(so_far, i % so_far.slots) for i in batch]
        (keys, _), (_, outputs) = training.capture(
            backbone, pack, [step.weight.module, step.site], interventions.hooks_for(pack, updates)
        )
        lengths = list(map(len, rows))
        return [
            (own, after[list(texts[i].positions)].float())
            for i, own, after in zip(batch, keys.split(lengths), outputs.split(lengths), strict=True)
        ]

    size = backbone.token_bytes.forward
    return batching.in_batches(
        run, range(len(texts)), lambda i: size * len(texts[i].example.inputs), backbone.budget
    )


def _directions(chosen: Tensor, keys: Tensor, inverse: Tensor | None, weight: float) -> Tensor:
    """Returns the rows `chosen`·(λC + KᵀK)⁻¹, by whichever system is the smaller. `inverse` is C⁻¹."""
    white = linalg.times(chosen, inverse)
    if len(keys) > keys.shape[1]:
        return linalg.ridge_solve(linalg.times(keys.T @ keys, inverse).T, weight, white.T).T
    return (
        white - white @ keys.T @ linalg.dual_directions(keys, linalg.times(keys, inverse), weight)
    ) / weight
