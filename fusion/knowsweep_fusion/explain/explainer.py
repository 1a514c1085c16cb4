"""Joins a prediction's attention to the question's mentions and the graph's names."""

from functools import cached_property

import numpy as np

from knowsweep.graphs.graph import Graph
from knowsweep.task import Items, Record
from knowsweep_fusion.artefacts import FusionData
from knowsweep_fusion.explain.explanation import NO_CONCEPT, Explanation
from knowsweep_fusion.explain.faithfulness import Deletions
from knowsweep_fusion.graph.concepts import NEGATED, NEIGHBOUR, mentions_of

_NOTES = {NEGATED: " (negated)", NEIGHBOUR: " (neighbour)"}


class Explainer:
    def __init__(self, data: FusionData, items: Items) -> None:
        assert data.kg and data.links and data.concepts
        self._data, self._graph = data, items[data.kg.graph.key]
        self._mentions = mentions_of(items[data.links.key])
        self._sets = items[data.concepts.key].arrays

    def coverage(self, index: int, rows: range) -> Record:
        question, *options = self._mentions[index]
        return {
            "mentions": sum(map(len, self._mentions[index])),
            "negated_mentions": sum(each.negated for text in self._mentions[index] for each in text),
            "linked_questions": 100.0 * bool(question),
            "linked_options": 100 * sum(map(bool, options)) / len(options),
            "empty_inputs": 100 * float(np.mean(~self._sets["roles"][rows].any(1))),
        }

    def explain(self, index: int, probabilities: np.ndarray, deletions: Deletions) -> Explanation:
        row, count = deletions.row, deletions.count
        concepts, roles = (self._sets[name][row, :count].tolist() for name in ("concepts", "roles"))
        notes = [_NOTES.get(role, "") for role in roles]
        labels = [self._names[each] + note for each, note in zip(concepts, notes, strict=True)]
        model, chosen = self._data.model, int(probabilities.argmax())
        read = [model.question, *(model.form == "joint" or at == chosen for at in range(len(probabilities)))]
        return Explanation(
            self._data.questions[index],
            probabilities.tolist(),
            [each * seen for each, seen in zip(self._mentions[index], read, strict=True)],
            concepts,
            [NO_CONCEPT, *labels],
            deletions.attention.tolist(),
        )

    @cached_property
    def _names(self) -> list[str]:
        return Graph.from_item(self._graph).names
