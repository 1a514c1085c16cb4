"""Computes the fusion task's artefacts on a worker."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch

from knowsweep.graphs.graph import Graph
from knowsweep.graphs.linking.mentions import LinkerSettings
from knowsweep.io.artefacts import Artefact, Item
from knowsweep.models.embedding import mean_states
from knowsweep.models.pretrained import Pretrained
from knowsweep.models.tokens import Tokens
from knowsweep.questions.questions import Question
from knowsweep.task import Items
from knowsweep_fusion.graph.concepts import concept_sets, link, linker_for
from knowsweep_fusion.graph.edges import rewired
from knowsweep_fusion.graph.training import train_encoder
from knowsweep_fusion.artefacts import NAMES_IN_A_PART
from knowsweep_fusion.settings import EncoderSettings
from knowsweep_fusion.model.text import first_token_states, text_rows

_NAME_TOKENS = 64


def prepare(backbone: Pretrained, artefacts: Sequence[Artefact], items: Items) -> list[Item]:
    return [_compute(backbone, each, [items[need.key] for need in each.needs]) for each in artefacts]


def _compute(backbone: Pretrained, artefact: Artefact, needs: Sequence[Item]) -> Item:
    spec = artefact.spec
    match artefact.kind:
        case "text vector":
            questions = [Question(name, text, tuple(options)) for name, text, *options in spec["questions"]]
            rows = text_rows(Tokens(backbone, spec["max_tokens"]), questions, spec["form"], spec["question"])
            with torch.inference_mode():
                vectors = first_token_states(backbone.frozen, [row for each in rows for row in each])
            return Item({}, {"vectors": vectors.cpu().numpy()})
        case "name vector":
            names = Graph.from_item(needs[0]).names[spec["start"] :][:NAMES_IN_A_PART]
            return Item({}, {"vectors": mean_states(backbone, names, _NAME_TOKENS)})
        case "link":
            return link(linker_for(LinkerSettings.parse(spec["linker"]), *needs), spec["questions"])
        case "rewired graph":
            return Item(
                {}, {"edges": rewired(needs[0].arrays["edges"], needs[0].facts["nodes"], spec["seed"])}
            )
        case "graph encoder":
            features = torch.from_numpy(np.concatenate([part.arrays["vectors"] for part in needs[1:]]))
            return train_encoder(
                features.to(backbone.device),
                needs[0].arrays["edges"],
                EncoderSettings.parse(spec["settings"]),
            )
    sources = defaultdict(list)
    for role, item in zip(spec["roles"], needs[1:], strict=True):
        sources[role].append(item)
    return concept_sets(spec, needs[0], sources)
