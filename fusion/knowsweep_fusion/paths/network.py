"""The path model. A score is a sum, so each path's part in it is known exactly."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from knowsweep.questions.model import MultipleChoiceModel, by_question
from knowsweep.task import Items
from knowsweep_fusion.artefacts import PathData
from knowsweep_fusion.model.inputs import Example, examples_in
from knowsweep_fusion.paths.datastore import WORD_BUCKETS, hashed_words
from knowsweep_fusion.paths.features import FEATURES, VOTES
from knowsweep_fusion.paths.search import COLUMNS, FIRST_STEP, IS_NEGATED, SECOND_STEP, lengths_of
from knowsweep_fusion.settings import PathSettings

_STEP_BUCKETS = 256  # a graph with more than 127 relations has some that share their weights
_PATH_SCALE = 5  # as those of `FEATURES`


@dataclass(frozen=True, eq=False)
class PathInputs:
    """A whole split's inputs, with a row for each option."""

    features: Tensor
    words: Tensor  # [options, words], as buckets
    word_weights: Tensor
    kinds: Tensor  # [options, paths]: a path's length, and whether its start is negated
    types: Tensor  # its steps
    strengths: Tensor


type PathExample = Example[PathInputs]


def path_examples(data: PathData, items: Items, device: torch.device) -> list[PathExample]:
    features = items[data.features.key].arrays["features"]
    paths, strengths = (
        np.zeros((len(features), 0, len(COLUMNS)), int),
        np.zeros((len(features), 0), np.float32),
    )
    if data.paths:
        paths, strengths = (items[data.paths.key].arrays[name] for name in ("paths", "strengths"))
    marks = hashed_words([option for question in data.questions for option in question.options])
    counts = np.diff(marks.indptr)[:, None]
    words = np.zeros((filled := np.arange(counts.max()) < counts).shape, int)
    words[filled] = marks.indices
    steps = paths[..., [FIRST_STEP, SECOND_STEP]] % _STEP_BUCKETS
    arrays = (
        features,
        words,
        (filled / np.sqrt(counts.clip(1))).astype(np.float32),
        2 * lengths_of(paths) + paths[..., IS_NEGATED],
        steps[..., 0] * _STEP_BUCKETS + steps[..., 1],
        strengths,
    )
    return examples_in(PathInputs(*(torch.tensor(each, device=device) for each in arrays)), data.questions)


class PathModel(MultipleChoiceModel[PathExample]):
    def __init__(self, settings: PathSettings, questions: int) -> None:
        super().__init__()
        self._ridge = settings.ridge / max(1, questions)  # a fixed prior, against the mean loss
        self.features, self.words = (
            nn.Parameter(torch.zeros(size)) for size in (len(FEATURES), WORD_BUCKETS)
        )
        # A type of path that training never met has the weight of its kind.
        self.kinds, self.types = (nn.Parameter(torch.zeros(size)) for size in (6, _STEP_BUCKETS**2))

    def scores(self, examples: Sequence[PathExample]) -> Tensor:
        text, paths = self.parts(examples)
        return by_question(text + paths.sum(1), [each.options for each in examples])

    def forward(self, examples: Sequence[PathExample], answers: Tensor) -> Tensor:
        penalty = (
            self._ridge / 2 * sum(each.square().sum() for each in (self.features, self.words, self.types))
        )
        return super().forward(examples, answers) + penalty

    def parts(self, examples: Sequence[PathExample]) -> tuple[Tensor, Tensor]:
        """Returns what the text adds to each option's score, [options], and each path, [options, paths]."""
        inputs, rows = examples[0].inputs, [row for example in examples for row in example.rows]
        words = (self.words[inputs.words[rows]] * inputs.word_weights[rows]).sum(1)
        weights = _PATH_SCALE * self.kinds[inputs.kinds[rows]] + self.types[inputs.types[rows]]
        # Among few questions, no neighbour shares an answer, and votes would learn to count against.
        by_feature = torch.cat([self.features[:-VOTES], softplus(self.features[-VOTES:], beta=10)])
        return (inputs.features[rows] * by_feature).sum(1) + words, weights * inputs.strengths[rows]
