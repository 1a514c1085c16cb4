"""General ability, which edits should leave as it was: perplexity on passages, and multiple choice."""

import math
from collections.abc import Iterator
from statistics import fmean

from knowsweep.task import Record
from knowsweep_editing.cases import Prompt
from knowsweep_editing.editors.base import Edit
from knowsweep_editing.many.shards import Exam
from knowsweep_editing.scoring import Scorer

_OPENING_WORDS = 8  # a passage's prompt, by which an editor chooses what to apply
_MOST_LOSS = math.log(1e9)  # a wrecked model gets a number that tables can hold


def sit(exam: Exam, scorer: Scorer, edit: Edit) -> Record:
    written = [text for sample in exam.samples for text in scorer.bench.items[sample.key].facts["texts"]]
    passages = [
        (Prompt(text=" ".join(words[:_OPENING_WORDS])), " ".join(words[_OPENING_WORDS:]))
        for words in map(str.split, [*exam.passages, *written])
        if len(words) > _OPENING_WORDS
    ]
    scores = {}
    if losses := [loss for row in scorer.surprisals(passages, edit) for loss in row]:
        scores["perplexity"] = math.exp(min(_MOST_LOSS, fmean(losses)))
    if exam.questions:
        scores["choice_accuracy"] = 100 * fmean(_correct(exam, scorer, edit))
    return scores


def _correct(exam: Exam, scorer: Scorer, edit: Edit) -> Iterator[bool]:
    """The answer is the option with the least loss a token."""
    pairs = [(Prompt(text=each.text), option) for each in exam.questions for option in each.options]
    losses = map(fmean, scorer.surprisals(pairs, edit))
    for question in exam.questions:
        own = [next(losses) for _ in question.options]
        yield math.isfinite(least := min(own)) and own.index(least) == question.answer
