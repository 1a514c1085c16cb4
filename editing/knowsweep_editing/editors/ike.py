"""IKE (Zheng et al. 2023): the new fact, after worked examples, goes in front of every prompt."""

from collections.abc import Sequence

import numpy as np
from pydantic import NonNegativeInt

from knowsweep.io.artefacts import Artefact, Item
from knowsweep.models.checkpoints import Checkpoint
from knowsweep_editing.data.cases import Case, Request
from knowsweep_editing.editors.base import Splits
from knowsweep_editing.editors.common.memory import Entry, Store
from knowsweep_editing.editors.common.retrieval import Retrieving
from knowsweep_editing.editors.context import Setup, Workbench
from knowsweep_editing.editors.edits import Tensors

# The paper's proportions: of eight examples, one repeats its fact, three rephrase it and four leave it alone.
_KINDS = (
    "generality",
    "locality",
    "efficacy",
    "locality",
    "generality",
    "locality",
    "generality",
    "locality",
)


class Ike(Retrieving):
    demonstrations: NonNegativeInt

    def shared_needs(self, setup: Setup, checkpoint: Checkpoint, splits: Splits) -> list[Artefact]:
        cases = [
            case.model_dump(mode="json", exclude={"id"}) for case in splits("unseen")[: self.train_cases]
        ]
        return [self.lesson("demonstrations", setup, cases)]

    def request_bytes(self, bench: Workbench, shared: Sequence[Item], request: Request) -> int:
        return 0

    def learn(self, bench: Workbench, shared: Sequence[Item], requests: Sequence[Request]) -> list[Entry]:
        import torch

        from knowsweep_editing.editors.common.sentences import text_tensor

        (pool,) = shared
        readings = self.reader(bench, pool.facts["encoder"]).read([each.prompt.text for each in requests])
        entries = []
        for request, reading in zip(requests, readings, strict=True):
            nearest = np.argsort(-(pool.arrays["vectors"] @ reading.vector))[: self.demonstrations]
            shown = [
                _demonstration(
                    Case.parse(pool.facts["cases"][index] | {"id": ""}), _KINDS[rank % len(_KINDS)]
                )
                for rank, index in enumerate(nearest)
            ]
            preface = "".join([*reversed(shown), _statement(request)])  # the most similar last
            entries.append(Entry({"vector": torch.tensor(reading.vector), "preface": text_tensor(preface)}))
        return entries

    def restore(self, bench: Workbench, requests: Sequence[Request], tensors: Tensors) -> Store:
        from knowsweep_editing.many.shelf import Prefaces

        return Prefaces(self, bench, requests, tensors)


def _statement(request: Request) -> str:
    return f"New fact: {request.prompt.text} {request.target}\nPrompt: "


def _demonstration(case: Case, kind: str) -> str:
    probe = next((each for each in case.probes if each.metric.startswith(kind)), case.probes[0])
    return f"{_statement(case.request)}{probe.prompt.text} {probe.continuation}\n\n"
