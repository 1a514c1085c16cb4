"""Puts a model's reading of a question together with its mentions and the graph's names."""

from functools import cached_property

import numpy as np

from knowsweep.graphs.graph import Graph
from knowsweep.task import Items, Record
from knowsweep_fusion.graph.concepts import NEGATED, NEIGHBOUR, mentions_of
from knowsweep_fusion.explain.faithfulness import Reading
from knowsweep_fusion.artefacts import Material
from knowsweep_fusion.explain.explanation import NO_CONCEPT, Explanation

_NOTES = {NEGATED: " (negated)", NEIGHBOUR: " (neighbour)"}


class Explainer:
    def __init__(self, material: Material, items: Items) -> None:
        assert material.knowledge and material.links and material.concepts
        self._material, self._graph = material, items[material.knowledge.graph.key]
        self._mentions, self._sets = (
            mentions_of(items[material.links.key]),
            items[material.concepts.key].arrays,
        )

    def coverage(self, index: int, rows: range) -> Record:
        question, *options = self._mentions[index]
        return {
            "mentions": sum(map(len, self._mentions[index])),
            "negated_mentions": sum(each.negated for text in self._mentions[index] for each in text),
            "linked_questions": 100.0 * bool(question),
            "linked_options": 100 * sum(map(bool, options)) / len(options),
            "empty_inputs": 100 * float(np.mean(~self._sets["roles"][rows].any(1))),
        }

    def explain(self, index: int, probabilities: np.ndarray, reading: Reading) -> Explanation:
        count = len(reading.attention) - 1
        concepts, roles = (self._sets[name][reading.row, :count].tolist() for name in ("concepts", "roles"))
        labels = [
            self._names[each] + _NOTES.get(role, "") for each, role in zip(concepts, roles, strict=True)
        ]
        model, chosen = self._material.model, int(probabilities.argmax())
        read = [model.question] + [
            model.form == "joint" or place == chosen for place in range(len(probabilities))
        ]
        return Explanation(
            self._material.questions[index],
            probabilities.tolist(),
            [each * seen for each, seen in zip(self._mentions[index], read, strict=True)],
            concepts,
            [NO_CONCEPT, *labels],
            reading.attention.tolist(),
        )

    @cached_property
    def _names(self) -> list[str]:
        return Graph.from_item(self._graph).names
