"""Explains an answer of the path model by the paths that raised the chosen option's score."""

from functools import cached_property

import numpy as np
import torch

from knowsweep.graphs.graph import Graph
from knowsweep.task import Items, Record
from knowsweep_fusion.artefacts import PathData
from knowsweep_fusion.explain.explanation import Explanation, coverage
from knowsweep_fusion.graph.concepts import mentions_of
from knowsweep_fusion.paths.network import PathExample, PathModel
from knowsweep_fusion.paths.search import START


class PathExplainer:
    def __init__(self, data: PathData, items: Items, model: PathModel) -> None:
        assert data.kg and data.links and data.paths
        self._data, self._model, self._stored_graph = data, model, items[data.kg.graph.key]
        self._mentions, self._paths = mentions_of(items[data.links.key]), items[data.paths.key].arrays

    def coverage(self, index: int, rows: range) -> Record:
        return coverage(self._mentions[index], ~self._paths["strengths"][rows].any(1))

    def faithfulness(self, index: int, example: PathExample) -> Record:
        """Only how much the graph matters needs a test."""
        text, paths = self._parts(example)
        whole, without = (torch.tensor(each).softmax(0).numpy() for each in (text + paths.sum(1), text))
        chosen = whole.argmax()
        return {
            "graph_reliance": 100 * float(whole[chosen] - without[chosen]),
            "graph_flips": 100.0 * bool(without.argmax() != chosen),
        }

    def explain(self, index: int, probabilities: np.ndarray, example: PathExample) -> Explanation:
        """The evidence for the chosen option is its text's lead over the mean option, and its paths."""
        (text, parts), chosen = self._parts(example), int(probabilities.argmax())
        helping = np.flatnonzero(parts[chosen] > 0)
        paths = self._paths["paths"][example.rows[chosen], helping]
        evidence = np.array([max(1e-9, text[chosen] - text.mean()), *parts[chosen, helping]])
        return Explanation(
            self._data.questions[index],
            probabilities.tolist(),
            [each * (place in (0, 1 + chosen)) for place, each in enumerate(self._mentions[index])],
            paths[:, START].tolist(),
            ["the text", *(self._label(*each) for each in paths.tolist())],
            (evidence / evidence.sum()).tolist(),
            "Evidence",
        )

    @torch.no_grad()
    def _parts(self, example: PathExample) -> tuple[np.ndarray, np.ndarray]:
        text, paths = self._model.parts([example])
        return text.cpu().numpy(), paths.cpu().numpy()

    def _label(self, start: int, first: int, middle: int, second: int, end: int, is_negated: int) -> str:
        label = self._graph.names[start] + " (negated)" * is_negated
        for step, node in ((first, middle if second else end), (second, end)):
            if step:
                relation = self._graph.relations[(step - 1) // 2]
                label += f" {f'-{relation}→' if step % 2 else f'←{relation}-'} {self._graph.names[node]}"
        return label

    @cached_property
    def _graph(self) -> Graph:
        return Graph.from_item(self._stored_graph)
