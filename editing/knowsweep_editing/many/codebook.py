"""GRACE's codebook: keys with radii that grow where targets agree and split where they differ."""

from collections.abc import Sequence

import torch
from torch import Tensor

from knowsweep.io.artefacts import Item
from knowsweep_editing.data.cases import Prompt, Request
from knowsweep_editing.editors.common.memory import Store
from knowsweep_editing.editors.context import Workbench
from knowsweep_editing.editors.edits import Tensors, question_of
from knowsweep_editing.editors.grace import Grace
from knowsweep_editing.interventions import Lookup


class Codebook(Store):
    def __init__(self, editor: Grace, bench: Workbench, requests: Sequence[Request], tensors: Tensors):
        super().__init__(editor, bench, requests)
        self._radius, self._weight = editor.radius, editor.weight(bench)
        empty = {
            "keys": torch.empty(0, self._weight.inputs),
            "values": torch.empty(0, self._weight.outputs),
            "radii": torch.empty(0),
            "owners": torch.empty(0, dtype=torch.long),  # each entry's place in `requests`
        }
        self._book = {
            name: each.to(self._weight.device, copy=True) for name, each in (tensors or empty).items()
        }
        self._questions = {question_of(request) for request in requests}

    def put(self, shared: Sequence[Item], entry: dict[str, Tensor]) -> None:
        request, key = self.requests[-1], entry["key"]
        if (question := question_of(request)) in self._questions:
            others = [
                question_of(self.requests[owner]) != question for owner in self._book["owners"].tolist()
            ]
            self._book = {name: each[torch.tensor(others)] for name, each in self._book.items()}
        self._questions.add(question)
        book, radius = self._book, self._radius * key.norm()
        if len(book["keys"]):
            distance, nearest = (book["keys"] - key).norm(dim=-1).min(0)
            if distance <= radius + book["radii"][nearest]:
                if self.requests[book["owners"][nearest]].target == request.target:
                    # The key is stored all the same, so that the edit outlives the one that it agrees with.
                    theirs = book["radii"][nearest].clone()
                    book["radii"][nearest], radius = theirs.maximum(distance + radius), theirs.maximum(radius)
                else:
                    radius = book["radii"][nearest] = distance / 2
        owner = book["owners"].new_tensor(len(self.requests) - 1)
        row = {"keys": key, "values": entry["value"], "radii": radius, "owners": owner}
        self._book = {name: torch.cat([each, row[name][None]]) for name, each in book.items()}

    def intervention(self, prompt: Prompt) -> Lookup:
        book, position = self._book, len(self.bench.encoder.encode(prompt.text).prompt) - 1
        return Lookup(self._weight.module, position, book["keys"], book["radii"], book["values"])

    def tensors(self) -> dict[str, Tensor]:
        return dict(self._book)
