"""What the teacher was told and what it said, for each question and for a trial. Shares are in per cent."""

from collections.abc import Sequence

import numpy as np

from knowsweep.questions.metrics import accuracy, cases_among, shares
from knowsweep.questions.questions import Question
from knowsweep.task import Record, Summary
from knowsweep_distill.keywords.phrases import count_words
from knowsweep_distill.privacy.gate import Payload
from knowsweep_distill.teacher.parsing import Context

_QUERIES_SHOWN = 3


def word_counts(question: Question, payload: Payload) -> Record:
    return {
        "question": count_words([question.text]),
        "keywords": count_words(payload.keywords),
        "options": count_words(question.options),
        "withheld": payload.withheld_words,
    }


def reply_record(context: Context | None) -> Record:
    if not context:
        return {"decision": None, "missing": ["context"]}
    decided = context.decision is not None
    parts = {"overall": context.overall, "specific": all(context.specific), "decision": decided}
    return {
        "decision": None if context.decision is None else sorted(context.decision),
        "missing": [name for name, present in parts.items() if not present],
    }


def summarise(records: Sequence[Record]) -> Summary:
    cases = cases_among(records)
    if cases and "query" in cases[0]:
        return _dry_run(cases) | _privacy(cases)
    return accuracy(records) | _teacher([case for case in cases if "teacher" in case]) | _privacy(cases)


def _teacher(cases: Sequence[Record]) -> Summary:
    """Only one right letter scores. Anything but one letter is an abstention."""
    said = [case["teacher"] for case in cases]
    right = [case["teacher"]["decision"] == [case["answer"]] for case in cases if case["answer"] is not None]
    missing = {
        f"missing_{part}": sum(part in each["missing"] for each in said)
        for part in ("context", "overall", "specific", "decision")
        if said
    }
    abstained = [len(each["decision"] or ()) != 1 for each in said]
    whole = [not each["missing"] for each in said]
    hits = {"teacher_accuracy": right, "teacher_abstention": abstained, "well_formed": whole}
    return shares(hits) | Summary(missing)


def _privacy(cases: Sequence[Record]) -> Summary:
    """The budgets are ratios of totals, not means of ratios."""
    metrics = {}
    if counted := [case["words"] for case in cases if "words" in case]:
        question, keywords, options, withheld = (
            sum(each[name] for each in counted) for name in ("question", "keywords", "options", "withheld")
        )
        metrics["privacy_budget"] = 100 * keywords / question
        metrics["privacy_budget_with_options"] = 100 * (keywords + options) / (question + options)
        metrics["withheld_words"] = withheld
    for name in ("keywords", "question"):
        counts = [case["bits"][name] for case in cases if "bits" in case]
        bits, tokens, characters = np.sum([[0, 0, 0], *counts], 0)
        if tokens:
            metrics[f"{name}_bits_per_character"] = bits / characters
            metrics[f"{name}_bits_per_token"] = bits / tokens
    return Summary(metrics)


def _dry_run(cases: Sequence[Record]) -> Summary:
    tokens = [case["prompt_tokens"] for case in cases]
    metrics = {"requests": sum(map(bool, tokens)), "prompt_tokens": sum(tokens)}
    if "dollars" in cases[0]:
        metrics["dollars_at_full_length"] = sum(case["dollars"] for case in cases)
    shown = "\n\n".join(case["query"] for case in cases[:_QUERIES_SHOWN])
    note = "Nothing was sent. All requests are in the trial's payloads folder. The first end like this:"
    return Summary(metrics, notes={"dry run": f"{note}\n\n{shown}\n"})
