"""Which stored edit an input belongs to, if any."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from knowsweep.io.artefacts import Item
from knowsweep.task import Record
from knowsweep_editing.data.cases import Prompt, Request
from knowsweep_editing.editors.common.sentences import Reading
from knowsweep_editing.editors.context import Workbench
from knowsweep_editing.editors.edits import Tensors
from knowsweep_editing.editors.scoped import Scoped
from knowsweep_editing.editors.scoped.classifier import log_odds
from knowsweep_editing.editors.scoped.features import likeness
from knowsweep_editing.interventions.weight_update import Branch, Stack, WeightUpdate
from knowsweep_editing.many.shelf import Shelf

_CANDIDATES = 8


class Router(Shelf):
    def __init__(self, editor: Scoped, bench: Workbench, requests: Sequence[Request], tensors: Tensors):
        super().__init__(editor, bench, requests, tensors)
        self._least_odds = math.log(editor.threshold / (1 - editor.threshold))
        (self._weight,) = bench.backbone.weights(["down"], [bench.backbone.layers - 1])

    def learnt(self, lesson: Item) -> dict[str, torch.Tensor]:
        return {name: torch.tensor(each) for name, each in lesson.arrays.items()}

    def route(self, prompt: Prompt) -> int | None:
        """By the input's text alone. An edit's own prompt is always in its scope."""
        if (own := self.edit_of(prompt)) is not None:
            return own
        given = self.read(prompt)
        candidates = self.nearest(given.vector, _CANDIDATES)
        features = [
            likeness(Reading.of_tensors(self.entries[index]), self.requests[index].prompt.subject, given)
            for index in candidates
        ]
        odds, best = log_odds(self.common, torch.from_numpy(np.stack(features))).max(0)
        return candidates[best] if odds >= self._least_odds else None

    def intervention(self, prompt: Prompt) -> WeightUpdate | None:
        if (index := self.route(prompt)) is None:
            return None
        a, b = (self.entries[index][factor][None].to(self._weight.device) for factor in "ab")
        return WeightUpdate(Stack([Branch(self._weight, a, b)], 1), 0)

    def notes(self, prompts: Sequence[Prompt]) -> Record:
        return super().notes(prompts) | {"in_scope": [self.route(prompt) is not None for prompt in prompts]}
