"""MedLaSA (Xu et al., CIKM 2024): LoRA whose rank follows the dataset's traces, and α each input's own."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from knowsweep.io.artefacts import Artefact, Item
from knowsweep.io.files import seed_from
from knowsweep.models.checkpoints import Checkpoint
from knowsweep.task import Record
from knowsweep_editing.data.cases import Prompt, Request
from knowsweep_editing.data.setup import Setup
from knowsweep_editing.data.subjects import locate_subject
from knowsweep_editing.editors.base import Mode, Splits
from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.editors.lora import Lora
from knowsweep_editing.tracing.spec import TraceSettings, TraceSpec


class MedLasa(Lora, TraceSettings):
    floor: Annotated[float, Field(ge=0, le=1)] = 0.5
    profile_cases: PositiveInt | Literal["all"] = 32
    scale_rank: bool = True
    scale_alpha: bool = True
    random_profile: NonNegativeInt | None = None  # the number of a draw that takes the traces' place
    shuffle_profile: bool = False  # a control: the same shares, dealt to other layers
    modes: ClassVar[tuple[Mode, ...]] = ("single",)
    after_training: ClassVar[tuple[str, ...]] = ()
    by_slot: ClassVar[tuple[str, ...]] = Lora.by_slot
    why_not: ClassVar[str] = "its α is traced around the subject of one edit"
    export_note: ClassVar[str] = (
        "MedLaSA sets α for each input. This export fixes α at that of the edit's own prompt."
    )

    def shared_needs(self, setup: Setup, checkpoint: Checkpoint, splits: Splits) -> list[Artefact]:
        if not self.scale_rank or self.random_profile is not None:
            return []
        validation = [case.request for case in splits("valid")]
        sample = validation if self.profile_cases == "all" else validation[: self.profile_cases]
        return [self._trace(setup, request, request.prompt) for request in sample]

    def input_needs(self, setup: Setup, request: Request, prompt: Prompt) -> list[Artefact]:
        return [self._trace(setup, request, prompt)] if self._traces_inputs else []

    def rank_shares(self, context: EditContext, shared: Sequence[Item]) -> np.ndarray:
        if not self.scale_rank:
            return super().rank_shares(context, shared)
        return self._shares(context, _summed(shared) if self.random_profile is None else self._drawn(context))

    def alphas(self, context: EditContext, request: Request, prompt: Prompt) -> np.ndarray:
        if not self.scale_alpha:
            return super().alphas(context, request, prompt)
        traces = [context.items[need.key] for need in self.input_needs(context.setup, request, prompt)]
        profile = _summed(traces) if traces else self._drawn(context, prompt.text)
        return np.asarray(self.alpha * self._shares(context, profile))

    def input_notes(self, context: EditContext, request: Request, prompts: Sequence[Prompt]) -> Record:
        if not self._traces_inputs:
            return {}
        subject, instruction = request.prompt.subject, context.setup.text.instruction
        own = context.items[self._trace(context.setup, request, request.prompt).key]
        attention, mlp = _normalised(_summed([own])).round(2).tolist()
        return {
            "trace": {"attention": attention, "mlp": mlp},
            "subject_routes": [locate_subject(prompt, subject, instruction)[1] for prompt in prompts],
            "traced_token": own.facts["answer"],
            "traced_effect": round(
                1 - own.facts["corrupted_probability"] / max(own.facts["clean_probability"], 1e-30), 4
            ),
        }

    @property
    def _traces_inputs(self) -> bool:
        return self.scale_alpha and self.random_profile is None

    def _drawn(self, context: EditContext, text: str = "") -> np.ndarray:
        """Like a trace, a drawn profile belongs to an input, or without one to the dataset."""
        generator = np.random.default_rng(seed_from("profile", context.setup.seed, self.random_profile, text))
        return generator.random((2, context.backbone.layers))

    def _trace(self, setup: Setup, request: Request, prompt: Prompt) -> Artefact:
        span, _ = locate_subject(prompt, request.prompt.subject, setup.text.instruction)
        return TraceSpec(setup=setup, method=self.trace_settings(), prompt=prompt.text, span=span).artefact()

    def _shares(self, context: EditContext, profile: np.ndarray) -> np.ndarray:
        if self.shuffle_profile:  # alike for all inputs, so that they agree with each other as much as before
            profile = np.random.default_rng(seed_from("shuffle", context.setup.seed)).permuted(
                profile, axis=1
            )
        return np.asarray(np.maximum(_normalised(profile), self.floor))


def _normalised(profile: np.ndarray) -> np.ndarray:
    """Scales each row to run from 0 to 1."""
    above = profile - profile.min(-1, keepdims=True)
    spread = above.max(-1, keepdims=True)
    return np.asarray(np.divide(above, spread, out=np.ones_like(above), where=spread > 0))


def _summed(traces: Sequence[Item]) -> np.ndarray:
    """Sums over prompts and subject tokens, giving [attention and MLP, layers]."""
    return np.asarray(np.sum([trace.arrays["probabilities"].sum(1, dtype=np.float64) for trace in traces], 0))
