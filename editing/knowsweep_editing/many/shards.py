"""How a trial with many edits is cut: stages that each end at a checkpoint, then the final scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from pydantic import NonNegativeInt, PositiveInt

from knowsweep.errors import InputError
from knowsweep.settings import Settings
from knowsweep.toolkit.artefacts import Artefact
from knowsweep.toolkit.choice.datasets import Library, QuestionSettings
from knowsweep.toolkit.choice.questions import Question
from knowsweep.toolkit.files import digest
from knowsweep_editing.cases import Case, Request
from knowsweep_editing.locating.specs import ROW_TOKENS, SampleSpec, read_corpus
from knowsweep_editing.many.edit_set import overruled
from knowsweep_editing.shards import EditShard
from knowsweep_editing.workbench import Setup

PASSAGE_WORDS = 48
_MOST_FINAL_SHARDS = 16  # each reads the whole checkpoint


class SequenceSettings(Settings):
    step: PositiveInt = 1
    checkpoints: PositiveInt = 5


class DriftSettings(Settings):
    text: Path | None = None  # by default, text that the backbone writes itself
    passages: NonNegativeInt = 32
    questions: Path | None = None  # by default, the sample in the package
    question_limit: NonNegativeInt = 100

    def exam(self, setup: Setup, library: Library) -> Exam:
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
            return Exam(questions, [" ".join(words[start : start + PASSAGE_WORDS]) for start in starts], [])
        # A seed that no covariance's corpus has, since those editors are built to spare that text.
        sample = SampleSpec(
            backbone=setup.backbone, seed=-1, openings=(("", ROW_TOKENS),) * self.passages, top_k=50
        )
        return Exam(questions, [], [sample.artefact()] if self.passages else [])


@dataclass(frozen=True)
class Exam:
    """What general ability is measured on."""

    questions: Sequence[Question]
    passages: Sequence[str]
    samples: Sequence[Artefact]  # of further passages

    @property
    def content(self) -> str:
        asked = [(question.content, question.answer) for question in self.questions]
        return digest(asked, self.passages, [len(each.spec["openings"]) for each in self.samples])[:8]


@dataclass(frozen=True)
class Stage:
    """Makes the edits of `work.cases`, `step` at a time, in the model that holds those of `earlier`."""

    work: EditShard
    earlier: Sequence[Case]
    step: int
    exam: Exam
    scores_each_step: bool

    @property
    def needs(self) -> list[Artefact]:
        return [*self.work.needs, *self.exam.samples]


@dataclass(frozen=True)
class FinalShard:
    """Scores `work.cases` in the model that holds all `requests`."""

    work: EditShard
    requests: Sequence[Request]
    lost_to: dict[str, str]  # by case id, the later case that edits the same prompt otherwise

    @property
    def needs(self) -> list[Artefact]:
        return self.work.needs


def cut_sequence(
    whole: EditShard, sequence: SequenceSettings | None, exam: Exam, shard_cases: int
) -> tuple[list[Stage], list[FinalShard]]:
    """In the order of the file, so that its later row wins. Without `sequence`, there is only one step."""
    cases, count = sorted(whole.cases, key=lambda case: case.row), len(whole.cases)
    step, checkpoints = (sequence.step, sequence.checkpoints) if sequence else (count, 1)
    ends = [*range(0, count, step * math.ceil(count / step / checkpoints)), count]
    stages = [
        Stage(
            replace(whole, cases=cases[start:end], save_edits=whole.save_edits and end == count),
            cases[:start],
            step,
            exam,
            scores_each_step=sequence is not None,
        )
        for start, end in pairwise(ends)
    ]
    requests = [case.request for case in cases]
    lost_to = {cases[loser].id: cases[winner].id for loser, winner in overruled(requests).items()}
    size = max(shard_cases, math.ceil(count / _MOST_FINAL_SHARDS))
    parts = [replace(whole, cases=cases[start : start + size], shared=()) for start in range(0, count, size)]
    return stages, [FinalShard(part, requests, lost_to) for part in parts]
