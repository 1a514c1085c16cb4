"""Joins a prediction's attention to the question's mentions, and draws them above an attention strip."""

import io
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from knowsweep.graphs.graph import Graph
from knowsweep.graphs.linking.mentions import Mention
from knowsweep.io.files import seed_from
from knowsweep.questions.questions import Question
from knowsweep.questions.saved_model import option_labels
from knowsweep.task import Items, Record
from knowsweep_fusion.artefacts import FusionData
from knowsweep_fusion.explain.faithfulness import Deletions
from knowsweep_fusion.graph.concepts import NEGATED, NEIGHBOUR, Mentions, mentions_of
from knowsweep_fusion.model.inputs import Example, Inputs
from knowsweep_fusion.model.network import FusionModel

NO_CONCEPT, ATTENTION = "no concept", "Attention"
_COLUMNS, _POINTS, _LINE_INCHES = 104, 9, 0.2
_CHARACTER_INCHES = 0.602 * _POINTS / 72  # of DejaVu Sans Mono, which comes with matplotlib
_MOST_CELLS, _MOST_PATHS = 40, 10
_NOTES = {NEGATED: " (negated)", NEIGHBOUR: " (neighbour)"}


@dataclass(frozen=True)
class Explanation:
    question: Question
    probabilities: Sequence[float]
    mentions: Sequence[Sequence[Mention]]  # in the question's text, then in each option that was attended to
    concepts: Sequence[int]
    labels: Sequence[str]  # of the null concept, then of `concepts`
    attention: Sequence[float]  # likewise
    measure: str = ATTENTION  # what the shares in `attention` are

    @property
    def chosen(self) -> int:
        return int(np.argmax(self.probabilities))

    def ranked(self) -> list[tuple[str, float]]:
        return sorted(zip(self.labels, self.attention, strict=True), key=lambda pair: -pair[1])

    def picture(self) -> bytes:
        """Draws the explanation as a PNG."""

        def shade(weight: float) -> Any:
            return colormaps["Oranges"](0.08 + 0.45 * weight / max(self.attention))

        # Of several paths from one concept, the strongest shades it.
        pairs = zip(self.concepts, self.attention[1:], strict=True)
        lines, weights = self._lines(), dict(sorted(pairs, key=lambda pair: pair[1]))
        width, height = _COLUMNS * _CHARACTER_INCHES, len(lines) * _LINE_INCHES
        figure = Figure((width, height + 0.7))
        page = figure.add_axes((0, 0.7 / (height + 0.7), 1, height / (height + 0.7)))
        page.set(xlim=(0, _COLUMNS), ylim=(len(lines), 0), frame_on=False, xticks=[], yticks=[])
        for row, (line, marks) in enumerate(lines):
            page.text(0, row + 0.75, line, family="DejaVu Sans Mono", size=_POINTS, parse_math=False)
            for start, end, concept, negated in marks:
                if concept in weights:
                    edge: dict[str, Any] = {"edgecolor": "black" if negated else "none", "linestyle": ":"}
                    page.barh(row + 0.5, end - start, 0.9, start, color=shade(weights[concept]), **edge)

        # Paths have long labels, and so are listed downwards.
        is_listed, top = self.measure != ATTENTION, 0.35 / (height + 0.7)
        cells = self.ranked()[: _MOST_PATHS if is_listed else _MOST_CELLS]
        colours, depth = [shade(weight) for _, weight in cells], len(cells) * _LINE_INCHES / (height + 0.7)
        if is_listed:
            strip = figure.add_axes((0, top - depth, 0.05, depth), xticks=[])
            strip.imshow([[each] for each in colours], aspect="auto")
            strip.yaxis.tick_right()
            strip.set_yticks(range(len(cells)), [label for label, _ in cells], size=8, parse_math=False)
        else:
            strip = figure.add_axes((0, 0, min(1, len(cells) / 16), top), yticks=[])
            strip.imshow([colours], aspect="auto")
            names = [textwrap.shorten(label, 48, placeholder="…") for label, _ in cells]
            strip.set_xticks(range(len(cells)), names, rotation=40, ha="right", size=8, parse_math=False)
        for place, (_, weight) in enumerate(cells):
            x, y = (0, place) if is_listed else (place, 0)
            strip.text(x, y, f"{100 * weight:.0f}", ha="center", va="center", size=7)
        cut = f", the top {len(cells)} of {len(self.labels)}" * (len(cells) < len(self.labels))
        strip.set_title(f"{self.measure} in per cent{cut}. A dotted mention is negated.", loc="left", size=8)
        picture = io.BytesIO()
        # A whole number of pixels to a character, or the highlights would drift along a line.
        figure.savefig(picture, format="png", dpi=10 / _CHARACTER_INCHES, bbox_inches="tight")
        return picture.getvalue()

    def _lines(self) -> list[tuple[str, list[Mention]]]:
        """Wraps the text, and gives each line's mentions by column."""
        labels, lines = option_labels(self.probabilities), []
        for label, text, mentions in zip(["", *labels], self.question.content, self.mentions, strict=True):
            start = 0
            width = _COLUMNS - 1 - len(label)
            for line in textwrap.wrap(text, width, expand_tabs=False, drop_whitespace=False):
                end, shift = start + len(line), len(label) - start
                marks = [
                    each._replace(start=max(start, each.start) + shift, end=min(end, each.end) + shift)
                    for each in mentions
                    if each.start < end and each.end > start
                ]
                lines.append(((" " * len(label) if start else label) + line, marks))
                start = end
            lines += [("", [])] * (not label)
        return lines


def coverage(mentions: Mentions, empty_inputs: np.ndarray) -> Record:
    question, *options = mentions
    return {
        "mentions": sum(map(len, mentions)),
        "negated_mentions": sum(each.negated for text in mentions for each in text),
        "linked_questions": 100.0 * bool(question),
        "linked_options": 100 * sum(map(bool, options)) / len(options),
        "empty_inputs": 100 * float(empty_inputs.mean()),
    }


class AttentionExplainer:
    def __init__(self, data: FusionData, items: Items, model: FusionModel) -> None:
        assert data.kg and data.links and data.concepts
        self._data, self._graph = data, items[data.kg.graph.key]
        self._mentions = mentions_of(items[data.links.key])
        self._sets = items[data.concepts.key].arrays
        self._deletions = lru_cache(1)(partial(Deletions, model))

    def coverage(self, index: int, rows: range) -> Record:
        return coverage(self._mentions[index], ~self._sets["roles"][rows].any(1))

    def faithfulness(self, index: int, example: Example[Inputs]) -> Record:
        random, deletions = (
            np.random.default_rng(seed_from(self._data.questions[index].content)),
            self._deletions(example),
        )
        return deletions.measures(random) if deletions.count else {}

    def explain(self, index: int, probabilities: np.ndarray, example: Example[Inputs]) -> Explanation:
        deletions = self._deletions(example)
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
