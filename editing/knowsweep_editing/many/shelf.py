"""Stored edits that are found by the meaning of their prompts."""

from abc import ABC
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from knowsweep.io.artefacts import Item
from knowsweep.io.words import folded
from knowsweep_editing.data.cases import Prompt, Request
from knowsweep_editing.editors.common.memory import Store
from knowsweep_editing.editors.common.retrieval import Retrieving
from knowsweep_editing.editors.common.sentences import Reading, tensor_text, text_tensor
from knowsweep_editing.editors.context import Workbench
from knowsweep_editing.editors.edits import Tensors, question_of
from knowsweep_editing.interventions import Preface


class Shelf(Store, ABC):
    """Entries side by side, found by their `vector`. An overruled one stays, since its winner may go."""

    def __init__(self, editor: Retrieving, bench: Workbench, requests: Sequence[Request], tensors: Tensors):
        super().__init__(editor, bench, requests)
        self._editor = editor
        self.common: dict[str, Tensor] = {}
        self.entries: list[dict[str, Tensor]] = [{} for _ in requests]
        for name, tensor in tensors.items():
            owner, _, part = name.partition(".")
            if owner == "common" or (owner.isdecimal() and int(owner) < len(requests)):
                (self.common if owner == "common" else self.entries[int(owner)])[part] = tensor
        self._rows: dict[str, int] = {}  # of `_vectors`, by question
        self._owners: list[int] = []
        self._vectors: Any = None
        for index in range(len(requests)):
            self._file(index)

    def put(self, shared: Sequence[Item], entry: dict[str, Tensor]) -> None:
        self.common = self.common or {
            "encoder": text_tensor(shared[0].facts["encoder"]),
            **self.learnt(shared[0]),
        }
        self.entries.append(entry)
        self._file(len(self.entries) - 1)

    def learnt(self, lesson: Item) -> dict[str, Tensor]:
        """What finding an entry takes from training, and so must be saved with the entries."""
        return {}

    def read(self, prompt: Prompt) -> Reading:
        return self._editor.reader(self.bench, tensor_text(self.common["encoder"])).read([prompt.text])[0]

    def edit_of(self, prompt: Prompt) -> int | None:
        """The place of the request in force for this very prompt."""
        row = self._rows.get(folded(prompt.text))
        return None if row is None else self._owners[row]

    def nearest(self, vector: np.ndarray, count: int) -> list[int]:
        """The places of the most similar requests in force, the most similar first."""
        # In torch: NumPy's own threads would go on spinning, and slow the backbone's next pass.
        likeness = torch.from_numpy(self._vectors[: len(self._owners)]) @ torch.from_numpy(vector)
        return [self._owners[row] for row in likeness.topk(min(count, len(likeness))).indices.tolist()]

    def tensors(self) -> dict[str, Tensor]:
        return _named(self.common, self.entries)

    def without(self, index: int) -> Self:
        requests, entries = list(self.requests), list(self.entries)
        del requests[index], entries[index]
        return type(self)(self._editor, self.bench, requests, _named(self.common, entries))

    def _file(self, index: int) -> None:
        vector = self.entries[index]["vector"].numpy()
        row = self._rows.setdefault(question_of(self.requests[index]), len(self._owners))
        if self._vectors is None:
            self._vectors = np.empty((1, len(vector)), np.float32)
        if row == len(self._vectors):  # doubling keeps a long sequence's copying linear
            self._vectors = np.concatenate([self._vectors, self._vectors])
        self._vectors[row] = vector
        self._owners[row : row + 1] = [index]


class Prefaces(Shelf):
    """Every input gets the fact whose prompt is most like it. The model decides whether it matters."""

    def intervention(self, prompt: Prompt) -> Preface:
        index = self.edit_of(prompt) if len(self.entries) > 1 else 0
        if index is None:
            (index,) = self.nearest(self.read(prompt).vector, 1)
        return Preface(tensor_text(self.entries[index]["preface"]))


def _named(common: Tensors, entries: Sequence[Tensors]) -> dict[str, Tensor]:
    owners = [("common", common), *enumerate(entries)]
    return {f"{owner}.{name}": tensor for owner, parts in owners for name, tensor in parts.items()}
