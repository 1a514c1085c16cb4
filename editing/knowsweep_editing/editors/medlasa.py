"""MedLaSA (Xu et al., CIKM 2024): LoRA whose rank follows the dataset's traces, and α each input's own."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveInt

from knowsweep.task import Record
from knowsweep.toolkit.artefacts import Artefact, Item
from knowsweep.toolkit.checkpoints import Checkpoint
from knowsweep_editing.cases import Prompt, Request
from knowsweep_editing.editors.base import Splits
from knowsweep_editing.editors.lora import Lora
from knowsweep_editing.subjects import locate_subject
from knowsweep_editing.tracing.spec import TraceSettings, TraceSpec
from knowsweep_editing.workbench import Setup, Workbench


class MedLasa(Lora, TraceSettings):
    floor: Annotated[float, Field(ge=0, le=1)] = 0.5
    profile_cases: PositiveInt | Literal["all"] = 32

    def shared_needs(self, setup: Setup, checkpoint: Checkpoint, splits: Splits) -> list[Artefact]:
        validation = [case.request for case in splits("valid")]
        sample = validation if self.profile_cases == "all" else validation[: self.profile_cases]
        return [self._trace(setup, request, request.prompt) for request in sample]

    def input_needs(self, setup: Setup, request: Request, prompt: Prompt) -> list[Artefact]:
        return [self._trace(setup, request, prompt)]

    def rank_shares(self, bench: Workbench, shared: Sequence[Item]) -> np.ndarray:
        return self._shares(shared)

    def alphas(self, bench: Workbench, request: Request, prompt: Prompt) -> np.ndarray:
        trace = bench.items[self._trace(bench.setup, request, prompt).key]
        return np.asarray(self.alpha * self._shares([trace]))

    def input_notes(self, bench: Workbench, request: Request, prompts: Sequence[Prompt]) -> Record:
        subject, instruction = request.prompt.subject, bench.setup.text.instruction
        return {
            "subject_routes": [locate_subject(prompt, subject, instruction)[1] for prompt in prompts],
            "traced_token": bench.items[self._trace(bench.setup, request, request.prompt).key].facts[
                "answer"
            ],
        }

    def _trace(self, setup: Setup, request: Request, prompt: Prompt) -> Artefact:
        span, _ = locate_subject(prompt, request.prompt.subject, setup.text.instruction)
        return TraceSpec(setup=setup, method=self.trace_settings(), prompt=prompt.text, span=span).artefact()

    def _shares(self, traces: Sequence[Item]) -> np.ndarray:
        """Sum over prompts and subject tokens, min-max over layers, then the floor."""
        profile = np.sum([trace.arrays["probabilities"].sum(1, dtype=np.float64) for trace in traces], axis=0)
        above = profile - profile.min(-1, keepdims=True)
        spread = above.max(-1, keepdims=True)
        normalised = np.divide(above, spread, out=np.ones_like(above), where=spread > 0)
        return np.asarray(np.maximum(normalised, self.floor))
