"""The passages and questions that drift is measured on, and its metrics, without torch."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import NonNegativeInt

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact
from knowsweep.io.files import digest
from knowsweep.questions.datasets import QuestionLoader, QuestionSettings
from knowsweep.questions.questions import Question
from knowsweep.settings import Settings
from knowsweep.task import Record
from knowsweep_editing.covariance.specs import ROW_TOKENS, SampleSpec, read_corpus
from knowsweep_editing.data.builtin_probes import PASSAGES

PASSAGE_WORDS = 48
type DriftTotals = Mapping[str, float]  # sums, which add up over sets: loss, tokens, right and questions


@dataclass(frozen=True)
class DriftSet:
    questions: Sequence[Question] = ()
    passages: Sequence[str] = ()
    samples: Sequence[Artefact] = ()  # of further passages
    is_built_in: bool = False  # the user chose none of its text, so what a backbone cannot hold is left out

    @property
    def content(self) -> str:
        asked = [(question.content, question.answer) for question in self.questions]
        return digest(asked, self.passages, [len(each.spec["openings"]) for each in self.samples])[:8]

    def share(self, place: int, models: int) -> DriftSet:
        """Returns the part that one of several models gets, so that all together cost about one set."""
        passages = self.passages[place % max(1, len(self.passages)) :: models]
        return replace(self, questions=self.questions[place::models], passages=passages)


class DriftSettings(Settings):
    text: Path | None = None
    passages: NonNegativeInt = 32
    questions: Path | None = None  # by default, the sample in the package
    question_limit: NonNegativeInt = 100

    def drift_set(self, library: QuestionLoader, writer: str | None = None) -> DriftSet:
        """Without a text, the backbone whose fingerprint is `writer` writes one, or ours is taken."""
        questions: Sequence[Question] = ()
        if self.question_limit:
            dataset = QuestionSettings(name="drift", path=self.questions, limit=self.question_limit)
            if self.questions and not self.questions.expanduser().exists():
                raise InputError(f"drift.questions={self.questions} does not exist.")
            questions = library.for_scoring(dataset, trained_on=False).questions
            if any(question.answer is None for question in questions):
                raise InputError(f"drift.questions={self.questions} has questions without an answer.")
        if self.text and self.passages:
            words = read_corpus(self.text, 2 * PASSAGE_WORDS * self.passages, "drift.text").split()
            starts = range(0, len(words), PASSAGE_WORDS)[: self.passages]
            return DriftSet(questions, [" ".join(words[start : start + PASSAGE_WORDS]) for start in starts])
        if not writer:
            return DriftSet(questions, PASSAGES[: self.passages], is_built_in=not self.questions)
        # A seed that no covariance's corpus has, since those editors are built to spare that text.
        sample = SampleSpec(backbone=writer, seed=-1, openings=(("", ROW_TOKENS),) * self.passages, top_k=50)
        return DriftSet(questions, [], [sample.artefact()] if self.passages else [])


def drift_metrics(totals: Iterable[DriftTotals]) -> dict[str, float]:
    total: Counter[str] = Counter()
    for each in totals:
        total.update(each)
    scores = {"perplexity": math.exp(total["loss"] / total["tokens"])} if total["tokens"] else {}
    return scores | (
        {"choice_accuracy": 100 * total["right"] / total["questions"]} if total["questions"] else {}
    )


def drift_of(records: Sequence[Record]) -> dict[str, float]:
    """Returns the drift before and after, over cases that were each edited into a model of their own."""
    return {
        prefix + name: value
        for prefix, when in (("before_", "before"), ("", "after"))
        for name, value in drift_metrics(
            record["drift"][when] for record in records if "drift" in record
        ).items()
    }
