"""MEMIT (Meng et al. 2023): optimise a new value for the subject, then solve several layers for it.

ROME and other locate-then-edit methods subclass it, and replace the steps in which they differ.
"""

from collections.abc import Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from knowsweep.io.artefacts import Artefact, Item
from knowsweep.io.files import digest
from knowsweep.lazy import LazyModule
from knowsweep.models.checkpoints import Checkpoint
from knowsweep_editing.covariance.specs import covariance_needs, prefix_samples, read_corpus
from knowsweep_editing.data.cases import Request
from knowsweep_editing.data.setup import Setup
from knowsweep_editing.data.subjects import locate_subject
from knowsweep_editing.editors.base import MODES, Mode, Splits
from knowsweep_editing.editors.common.layered import MlpEditor
from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.editors.edits import MergedUpdate
from knowsweep_editing.editors.lazy import interventions, linalg, torch, training
from knowsweep_editing.editors.memit.steps import LayerStep

if TYPE_CHECKING:
    from knowsweep.models.backbone import Weight
    from knowsweep_editing.editors.memit import solver
else:
    solver = LazyModule(f"{__name__}.solver")

# For each case: its prompts, its sites' new outputs, and its losses.
type _Values = list[tuple[training.ValuePrompts, torch.Tensor, list[float]]]


class Memit(MlpEditor):
    lr: PositiveFloat = 0.5
    steps: PositiveInt = 25
    stop_loss: NonNegativeFloat = 0.05
    kl_weight: NonNegativeFloat = 0.0625
    weight_decay: NonNegativeFloat = 0.001
    max_norm: PositiveFloat = 4  # of δ, as a multiple of the output that it is added to
    prefixes: NonNegativeInt
    covariance_weight: NonNegativeFloat  # λ
    covariance_tokens: NonNegativeInt = 100_000  # at least; 0 takes the identity for C
    corpus: Path | None = None  # by default, text that the backbone writes itself
    modes: ClassVar[tuple[Mode, ...]] = MODES
    after_training: ClassVar[tuple[str, ...]] = ("covariance_weight", "covariance_tokens", "corpus")

    def sources(self) -> dict[str, str]:
        corpus = self.corpus
        return {corpus.name: digest(read_corpus(corpus, self.covariance_tokens))} if corpus else {}

    def shared_needs(self, setup: Setup, checkpoint: Checkpoint, splits: Splits) -> list[Artefact]:
        """Names the prefixes, and then each layer's covariance."""
        layers = self.chosen(checkpoint.layers) if self.covariance_tokens else []
        return [
            prefix_samples(setup, self.prefixes),
            *covariance_needs(setup, checkpoint, layers, self.covariance_tokens, self.corpus),
        ]

    def request_bytes(self, context: EditContext, shared: Sequence[Item], request: Request) -> int:
        # Until it is guessed, a missing subject is taken to be at the start, which costs most.
        span = locate_subject(request.prompt, None, context.setup.text.instruction)[0] or (0, 1)
        prompts = solver.value_prompts(context, request, span, shared[0].facts["texts"], self.stop_token)
        return training.value_bytes(context.backbone, self.delta_sites(context)[0], prompts)

    def edit(
        self, context: EditContext, shared: Sequence[Item], requests: Sequence[Request]
    ) -> list[interventions.WeightUpdate]:
        stack, losses = self.solve(context, shared, requests, None)
        return [interventions.WeightUpdate(stack, slot, losses=curve) for slot, curve in enumerate(losses)]

    def extend(
        self, context: EditContext, shared: Sequence[Item], so_far: MergedUpdate, requests: Sequence[Request]
    ) -> interventions.Stack:
        with interventions.as_if_merged(so_far.stack):
            return so_far.stack.plus(self.solve(context, shared, requests, so_far)[0])

    def layer_steps(self, context: EditContext) -> list[LayerStep]:
        """The weights take equal shares of one δ at the last one's block.

        Where a norm follows the MLP, no `down` output can move a block by a δ that was chosen freely. There,
        each weight has a δ of its own at its own output.
        """
        backbone, weights = context.backbone, self.down_weights(context.backbone)
        gains = [gain for weight in weights if (gain := training.mlp_gain(backbone, weight))]
        if len(gains) < len(weights):
            return [LayerStep(weight, weight.module, 1) for weight in weights]
        block = backbone.blocks[weights[-1].layer]
        return [LayerStep(each, block, 1 / (len(weights) - i) / gains[i]) for i, each in enumerate(weights)]

    def delta_sites(self, context: EditContext) -> tuple[int, list[torch.nn.Module]]:
        """Returns the lowest layer that holds a δ, and the modules whose outputs get one."""
        steps = self.layer_steps(context)
        lowest = steps[0 if steps[0].site is steps[0].weight.module else -1].weight.layer
        return lowest, list(dict.fromkeys(step.site for step in steps))

    def objective(self, terms: training.LossTerms) -> tuple[torch.Tensor, torch.Tensor | None]:
        """Returns each case's loss for δ, and perhaps whether it has converged, whatever that loss."""
        return terms.nll + self.kl_weight * terms.kl + self.weight_decay * terms.decay.mean(1), None

    def key_shares(self) -> list[float]:
        """Returns each prompt's share in the key. The bare one counts as much as all the prefixed ones."""
        return [0.5, *[0.5 / self.prefixes] * self.prefixes] if self.prefixes else [1.0]

    def factors(self, context: EditContext, items: Sequence[Item]) -> list[torch.Tensor]:
        """Returns what `directions` needs of each layer's covariance, which here is C⁻¹."""
        return linalg.inverses(context.backbone, self.down_weights(context.backbone), items)

    def directions(
        self,
        factor: torch.Tensor | None,
        weight: Weight,
        keys: torch.Tensor,
        requests: Sequence[Request],
        so_far: MergedUpdate | None,
    ) -> torch.Tensor:
        """Returns one layer's Kᵀ(λC + KKᵀ)⁻¹, [cases, inputs]. Without `so_far`, each key stands alone."""
        white = linalg.times(keys, factor)
        if so_far is None:
            return white / (self.covariance_weight + (keys * white).sum(-1, keepdim=True))
        return linalg.dual_directions(keys, white, self.covariance_weight)

    def solve(
        self,
        context: EditContext,
        shared: Sequence[Item],
        requests: Sequence[Request],
        so_far: MergedUpdate | None,
    ) -> tuple[interventions.Stack, list[list[float]]]:
        backbone, steps = context.backbone, self.layer_steps(context)
        layer, sites = self.delta_sites(context)
        factors = dict(zip_longest([step.weight for step in steps], self.factors(context, shared[1:])))

        def optimise(batch: Sequence[Request], stops: Sequence[training.Stop]) -> list[_Values]:
            cases = [
                solver.value_prompts(context, request, span, shared[0].facts["texts"], self.stop_token)
                for request, span in zip(batch, solver.subject_spans(context, batch), strict=True)
            ]
            ends = training.find_values(
                backbone, layer, sites, cases, self.objective, stops, lr=self.lr, max_norm=self.max_norm
            )
            return [list(zip(cases, *end, strict=True)) for end in ends]

        def find(batch: Sequence[Request]) -> _Values:
            return self.trained(context, batch, partial(optimise, batch))

        def directions(weight: Weight, keys: torch.Tensor) -> torch.Tensor:
            return self.directions(factors[weight], weight, keys, requests, so_far)

        cases, values, losses = zip(*self.in_batches(context, shared, requests, find), strict=True)
        by_site = dict(zip(sites, torch.stack(values, 1), strict=True))
        stack = solver.solve(
            backbone, steps, cases, by_site, self.key_shares(), directions, so_far is not None
        )
        return stack, list(losses)
