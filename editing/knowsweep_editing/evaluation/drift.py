"""General ability, which edits should leave as it was: perplexity on passages, and multiple choice."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from knowsweep.task import Record
from knowsweep_editing.data.cases import Prompt, Request
from knowsweep_editing.editors.base import Edit, Editor
from knowsweep_editing.editors.context import Setup
from knowsweep_editing.editors.none import Unedited
from knowsweep_editing.evaluation.drift_data import Exam, Marks
from knowsweep_editing.evaluation.scoring import Scorer
from knowsweep_editing.interventions import Intervention

_OPENING_WORDS = 8  # a passage's prompt, by which an editor chooses what to apply
_MOST_LOSS = math.log(1e9)  # a wrecked model gets a number that tables can hold


@dataclass(frozen=True)
class _Constant:
    applied: Intervention

    def intervention(self, prompt: Prompt) -> Intervention:
        return self.applied

    def notes(self, prompts: Sequence[Prompt]) -> Record:
        return {}


def for_any_input(editor: Editor, setup: Setup, request: Request, edit: Edit) -> Edit:
    """An edit that needs an artefact for each input, such as a trace, acts as on its own prompt."""
    needs_more = editor.input_needs(setup, request, request.prompt)
    return _Constant(edit.intervention(request.prompt)) if needs_more else edit


def before_and_after(scorer: Scorer, exams: Sequence[Exam], edits: Sequence[Edit]) -> list[Record]:
    exams = [_that_fits(scorer, exam, edit) for exam, edit in zip(exams, edits, strict=True)]
    marks = zip(sit(scorer, exams, [Unedited()] * len(exams)), sit(scorer, exams, edits), strict=True)
    return [{"drift": {"before": before, "after": after}} if before else {} for before, after in marks]


def sit(scorer: Scorer, exams: Sequence[Exam], edits: Sequence[Edit]) -> list[Marks]:
    """Each edit sits its own exam, all in the same passes. Its answer is the option of least loss a token."""
    passages = [_passages(scorer, exam) for exam in exams]
    rows = [
        scorer.row(prompt, continuation, edit)
        for exam, edit, own in zip(exams, edits, passages, strict=True)
        for prompt, continuation in own
        + [(Prompt(text=each.text), option) for each in exam.questions for option in each.options]
    ]
    losses, all_marks = iter(scorer.surprisals(rows)), list[Marks]()
    for exam, own in zip(exams, passages, strict=True):
        marks: dict[str, float] = {}
        if read := [loss for _ in own for loss in next(losses)]:
            marks |= {"loss": len(read) * min(_MOST_LOSS, fmean(read)), "tokens": len(read)}
        if exam.questions:
            marks |= {"right": 0, "questions": len(exam.questions)}
        for question in exam.questions:
            means = [fmean(next(losses)) for _ in question.options]
            marks["right"] += math.isfinite(least := min(means)) and means.index(least) == question.answer
        all_marks.append(marks)
    return all_marks


def _passages(scorer: Scorer, exam: Exam) -> list[tuple[Prompt, str]]:
    written = [text for sample in exam.samples for text in scorer.bench.items[sample.key].facts["texts"]]
    return [_opened(text) for text in (*exam.passages, *written) if len(text.split()) > _OPENING_WORDS]


def _opened(passage: str) -> tuple[Prompt, str]:
    words = passage.split()
    return Prompt(text=" ".join(words[:_OPENING_WORDS])), " ".join(words[_OPENING_WORDS:])


def _that_fits(scorer: Scorer, exam: Exam, edit: Edit) -> Exam:
    if not exam.is_built_in:
        return exam
    return replace(
        exam,
        passages=[each for each in exam.passages if scorer.fits(*_opened(each), edit)],
        questions=[
            each
            for each in exam.questions
            if all(scorer.fits(Prompt(text=each.text), option, edit) for option in each.options)
        ],
    )
