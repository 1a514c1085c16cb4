"""Which stored edit an input belongs to, if any."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from knowsweep.io.artefacts import Item
from knowsweep.task import Record
from knowsweep_editing.data.cases import Prompt, Request
from knowsweep_editing.editors.common.retrieval import RetrievalEditor, RetrievalMemory
from knowsweep_editing.editors.common.sentences import Sentence
from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.editors.edits import Tensors
from knowsweep_editing.editors.scoped.classifier import log_odds
from knowsweep_editing.editors.scoped.features import similarity_features
from knowsweep_editing.interventions import Branch, Stack, WeightUpdate

_CANDIDATES = 8


class Router(RetrievalMemory):
    def __init__(
        self,
        editor: RetrievalEditor,
        context: EditContext,
        requests: Sequence[Request],
        tensors: Tensors,
        threshold: float,
    ):
        super().__init__(editor, context, requests, tensors)
        self._least_odds = math.log(threshold / (1 - threshold))
        (self._weight,) = context.backbone.weights(["down"], [context.backbone.layers - 1])

    def learnt(self, artefact: Item) -> dict[str, torch.Tensor]:
        return {name: torch.tensor(each) for name, each in artefact.arrays.items()}

    def route(self, prompt: Prompt) -> int | None:
        """Finds the place of the input's edit by its text alone. An edit's own prompt is in its scope."""
        if (own := self.edit_of(prompt)) is not None:
            return own
        given = self.encode(prompt)
        candidates = self.nearest(given.vector, _CANDIDATES)
        features = [
            similarity_features(
                Sentence.from_tensors(self.entries[index]), self.requests[index].prompt.subject, given
            )
            for index in candidates
        ]
        odds, best = log_odds(self.common, torch.from_numpy(np.stack(features))).max(0)
        return candidates[best] if odds >= self._least_odds else None

    def intervention(self, prompt: Prompt) -> WeightUpdate | None:
        if (index := self.route(prompt)) is None:
            return None
        a, b = (self.entries[index][factor][None].to(self._weight.device) for factor in "ab")
        return WeightUpdate(Stack([Branch(self._weight, a, b)], 1), 0)

    def used_for(self, prompt: Prompt) -> list[int]:
        return [] if (index := self.route(prompt)) is None else [index]

    def notes(self, prompts: Sequence[Prompt]) -> Record:
        return super().notes(prompts) | {"in_scope": [self.route(prompt) is not None for prompt in prompts]}
