"""Tests whether deleting the attended concepts changes a prediction (ERASER, DeYoung et al. 2020)."""

import math
from typing import Any

import numpy as np
import torch
from scipy.stats import kendalltau
from torch import Tensor

from knowsweep_fusion.model.inputs import Example, Inputs
from knowsweep_fusion.model.network import FusionModel

_TOP_PER_CENT = (1, 5, 10, 20, 50)
_RANDOM_RANKINGS = 5


class Deletions:
    """Repeats one prediction with concepts masked, while the other options' scores are held fixed."""

    def __init__(self, model: FusionModel, example: Example[Inputs]) -> None:
        self._model, self._example = model.eval(), example
        with torch.no_grad():
            text, concepts, visible = model.gather([example])
            outputs, attention = model.read(text, concepts, visible[:, None])
            self._scores = model.arrange(outputs[:, 0], [example])[0]
            only_null = model.read(text, concepts[:, :1], visible[:, None, :1])[0]
            self._without_graph = model.arrange(only_null[:, 0], [example])[0].softmax(0)
        self._chosen = int(self._scores.argmax())
        row = 0 if model.is_joint else self._chosen
        self.count = int(visible[row].sum()) - 1
        self._text, self._concepts = text[row][None], concepts[row, : self.count + 1][None]
        self.row = example.rows[row]  # the input that is explained: the chosen option's, or the joint one
        self.attention = attention[row, 0, : self.count + 1].cpu().numpy()  # the null concept comes first

    def measures(self, random: np.random.Generator) -> dict[str, Any]:
        """Returns the measures, with probabilities in per cent. The input must have at least one concept."""
        whole = float(self._scores.softmax(0)[self._chosen])
        drops = whole - self._after(~np.eye(self.count, dtype=bool))[:, self._chosen]
        attention, gradient = self.attention[1:], self._gradient_times_input()
        importance = {"attention": attention, "gradient": gradient, "leave_one_out": drops}
        found = {name: self._of_ranking(each, whole) for name, each in importance.items()}
        draws = [self._of_ranking(random.random(self.count), whole) for _ in range(_RANDOM_RANKINGS)]
        found["random"] = {name: _mean([draw[name] for draw in draws]) for name in draws[0]}
        agreement = kendalltau(attention, drops).statistic if self.count > 1 else math.nan
        named = {f"{name}_{by}": value for by, each in found.items() for name, value in each.items()}
        return named | {
            "leave_one_out_agreement": None if math.isnan(agreement) else float(agreement),
            "graph_reliance": 100 * (whole - float(self._without_graph[self._chosen])),
            "graph_flips": 100.0 * (int(self._without_graph.argmax()) != self._chosen),
            "null_attention": 100 * float(self.attention[0]),
        }

    def _of_ranking(self, importance: np.ndarray, whole: float) -> dict[str, float | None]:
        ranks = np.argsort(np.argsort(-importance, kind="stable"))
        sizes = np.array([math.ceil(share * self.count / 100) for share in _TOP_PER_CENT])
        without_top = self._after(ranks >= np.arange(1, self.count + 1)[:, None])
        only_top = self._after(ranks < sizes[:, None])
        flips = np.flatnonzero(without_top.argmax(1) != self._chosen)
        return {
            "comprehensiveness": 100 * (whole - float(without_top[sizes - 1, self._chosen].mean())),
            "sufficiency": 100 * (whole - float(only_top[:, self._chosen].mean())),
            "flip_share": 100 * (int(flips[0]) + 1) / self.count if len(flips) else None,
            "never_flips": 100.0 * (not len(flips)),
        }

    @torch.no_grad()
    def _after(self, kept: np.ndarray) -> np.ndarray:
        """Returns the options' probabilities for each row of the mask `kept`, [variants, concepts]."""
        return self._probabilities(self._concepts, kept).cpu().numpy()

    def _gradient_times_input(self) -> np.ndarray:
        concepts = self._concepts.clone().requires_grad_()
        chance = self._probabilities(concepts, np.ones((1, self.count), bool))[0, self._chosen]
        (gradient,) = torch.autograd.grad(chance, concepts)
        return (gradient * self._concepts).sum(-1)[0, 1:].cpu().numpy()

    def _probabilities(self, concepts: Tensor, kept: np.ndarray) -> Tensor:
        visible = torch.tensor(np.pad(kept, ((0, 0), (1, 0)), constant_values=True), device=concepts.device)
        outputs = self._model.read(self._text, concepts, visible[None])[0][0]
        if self._model.is_joint:
            return outputs[:, : self._example.options].softmax(1)
        scores = self._scores.repeat(len(kept), 1)
        scores[:, self._chosen] = outputs[:, 0]
        return scores.softmax(1)


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None
