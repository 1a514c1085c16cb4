"""Drift in general ability, which edits should leave as it was: perplexity and multiple choice."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from knowsweep.task import Record
from knowsweep_editing.data.cases import Prompt, Request
from knowsweep_editing.data.setup import Setup
from knowsweep_editing.editors.base import Editor
from knowsweep_editing.editors.edits import Edit, Unedited
from knowsweep_editing.evaluation.drift_data import DriftSet, DriftTotals
from knowsweep_editing.evaluation.scoring import Scorer

_OPENING_WORDS = 8  # a passage's prompt, by which an editor chooses what to apply
_MOST_LOSS = math.log(1e9)  # a wrecked model gets a number that tables can hold


def for_drift(editor: Editor, setup: Setup, request: Request, edit: Edit) -> Edit:
    """An edit that needs an artefact for each input, such as a trace, acts as on its own prompt."""
    needs_more = editor.input_needs(setup, request, request.prompt)
    return (edit.intervention(request.prompt) or Unedited()) if needs_more else edit


def before_and_after(scorer: Scorer, drift_sets: Sequence[DriftSet], edits: Sequence[Edit]) -> list[Record]:
    drift_sets = [
        _that_fits(scorer, drift_set, edit) for drift_set, edit in zip(drift_sets, edits, strict=True)
    ]
    totals = zip(
        measure(scorer, drift_sets, [Unedited()] * len(drift_sets)),
        measure(scorer, drift_sets, edits),
        strict=True,
    )
    return [{"drift": {"before": before, "after": after}} if before else {} for before, after in totals]


def measure(scorer: Scorer, drift_sets: Sequence[DriftSet], edits: Sequence[Edit]) -> list[DriftTotals]:
    """Measures each edit on its own set, all in the same passes. It answers by the least loss a token."""
    passages = [_passages(scorer, drift_set) for drift_set in drift_sets]
    rows = [
        scorer.row(prompt, continuation, edit)
        for drift_set, edit, own in zip(drift_sets, edits, passages, strict=True)
        for prompt, continuation in own
        + [(Prompt(text=each.text), option) for each in drift_set.questions for option in each.options]
    ]
    losses, all_totals = (each.losses for each in scorer.force(rows)), list[DriftTotals]()
    for drift_set, own in zip(drift_sets, passages, strict=True):
        totals: dict[str, float] = {}
        if read := [loss for _ in own for loss in next(losses)]:
            totals |= {"loss": len(read) * min(_MOST_LOSS, fmean(read)), "tokens": len(read)}
        if drift_set.questions:
            totals |= {"right": 0, "questions": len(drift_set.questions)}
        for question in drift_set.questions:
            means = [fmean(next(losses)) for _ in question.options]
            totals["right"] += math.isfinite(least := min(means)) and means.index(least) == question.answer
        all_totals.append(totals)
    return all_totals


def _passages(scorer: Scorer, drift_set: DriftSet) -> list[tuple[Prompt, str]]:
    written = [
        text for sample in drift_set.samples for text in scorer.context.items[sample.key].facts["texts"]
    ]
    return [_opened(text) for text in (*drift_set.passages, *written) if len(text.split()) > _OPENING_WORDS]


def _opened(passage: str) -> tuple[Prompt, str]:
    words = passage.split()
    return Prompt(text=" ".join(words[:_OPENING_WORDS])), " ".join(words[_OPENING_WORDS:])


def _that_fits(scorer: Scorer, drift_set: DriftSet, edit: Edit) -> DriftSet:
    if not drift_set.is_built_in:
        return drift_set
    return replace(
        drift_set,
        passages=[each for each in drift_set.passages if scorer.fits(*_opened(each), edit)],
        questions=[
            each
            for each in drift_set.questions
            if all(scorer.fits(Prompt(text=each.text), option, edit) for option in each.options)
        ],
    )
