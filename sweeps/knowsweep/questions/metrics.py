"""Records of answered questions, and accuracy from them. No record holds a question's text."""

from collections.abc import Sequence

import numpy as np

from knowsweep.questions.questions import Question
from knowsweep.report.panels import Curves, Panel
from knowsweep.report.statistics import wilson
from knowsweep.task import Record, Summary


def answered(questions: Sequence[Question], found: list[np.ndarray], transfer: str | None) -> list[Record]:
    """Returns a record for each question, given its options' probabilities."""
    records = []
    for question, chances in zip(questions, found, strict=True):
        record: Record = {"case": question.id, "answer": question.answer, "chosen": int(chances.argmax())}
        record["probabilities"] = [round(float(each), 6) for each in chances]
        flags = {"needs_image": question.needs_image, "transfer": transfer}
        records.append(record | {key: value for key, value in flags.items() if value})
    return records


def cases_among(records: Sequence[Record]) -> list[Record]:
    """Returns the records of the main dataset's questions, without epochs or transfer sets."""
    return [record for record in records if "case" in record and "transfer" not in record]


def shares(hits: dict[str, list[bool]]) -> Summary:
    """Gives each list's share in per cent, with its Wilson interval. An empty list gives no metric."""
    hits = {name: each for name, each in hits.items() if each}
    return Summary(
        {name: 100 * sum(each) / len(each) for name, each in hits.items()},
        {name: wilson(sum(each), len(each)) for name, each in hits.items()},
        {name: [100.0 * hit for hit in each] for name, each in hits.items()},
    )


def accuracy(records: Sequence[Record]) -> Summary:
    """While a trial has only epoch records, its accuracy is the best epoch's on the validation split."""
    epochs = [record for record in records if "epoch" in record]
    kept = [record for record in epochs if "kept" in record][-1:]  # where there is no early stopping
    best = max(kept or epochs, key=lambda record: record["right"].count("1"), default=None)
    hits: dict[str, list[bool]] = {}
    for record in records:
        if record.get("answer") is not None:
            name = f"accuracy_{record['transfer']}" if "transfer" in record else "accuracy"
            hits.setdefault(name, []).append(record["chosen"] == record["answer"])
    if best and len(epochs) == len(records):
        hits["accuracy"] = [mark == "1" for mark in best["right"]]
    facts = {"epochs": len(epochs), "best_epoch": best["epoch"]} if best else {}
    cases, notes = cases_among(records), {}
    if images := sum("needs_image" in record for record in cases):
        facts["image_questions"] = images
    if unanswered := sum(record.get("answer") is None for record in cases):
        facts["unanswered"] = unanswered
        notes["unanswered"] = (
            f"{unanswered} of the {len(cases)} questions have no answer, so accuracy leaves them out."
        )
    curves = {
        "loss": [record["loss"] for record in epochs],
        "valid_accuracy": [100 * record["right"].count("1") / len(record["right"]) for record in epochs],
    }
    return shares(hits) | Summary(facts, curves=curves if epochs else {}, notes=notes)


def learning_curves(records: Sequence[Record]) -> list[Panel]:
    curves = accuracy(records).curves
    epochs = range(1, len(curves.get("loss", ())) + 1)
    return [Curves("Training", "epoch", epochs, curves)] if len(epochs) > 1 else []
