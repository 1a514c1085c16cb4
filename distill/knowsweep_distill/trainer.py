"""A worker's side of the distill task: epochs, exams and dry runs."""

import json
from functools import partial

from knowsweep.llm.local import prompt_tokens
from knowsweep.llm.settings import EndpointTeacher
from knowsweep.models.pretrained import Pretrained, tokenizer_of
from knowsweep.questions.metrics import answered
from knowsweep.questions.task import Epoch, Exam
from knowsweep.questions.saved_model import FILE
from knowsweep.questions.training import best_weights, run_epoch
from knowsweep.task import CHECKPOINT, Items, Record, StageEnd
from knowsweep_distill.students.data import DryRun, Material
from knowsweep_distill.teacher.metrics import disclosure, teaching
from knowsweep_distill.students.passages import Passages, passages_of
from knowsweep_distill.students.storage import saved_bytes
from knowsweep_distill.students.models import student_of


def examples_of(
    student: Pretrained, material: Material, items: Items, training: bool = False
) -> list[Passages]:
    return passages_of(
        student, material.student.max_tokens, material.questions, material.readings(items, training)
    )


def train(student: Pretrained, epoch: Epoch[Material], items: Items) -> StageEnd:
    examples = (
        examples_of(student, epoch.train, items, training=True),
        examples_of(student, epoch.valid, items),
    )
    end = run_epoch(
        epoch, partial(student_of, student, epoch.train.student), *examples, items.get(CHECKPOINT)
    )
    if epoch.number == 1:
        end.record["files"] = _payload_log("train", epoch.train, items) | _payload_log(
            "valid", epoch.valid, items
        )
    return end


def examine(student: Pretrained, exam: Exam[Material], items: Items) -> list[Record]:
    material, weights = exam.material, best_weights(items[CHECKPOINT])
    model = student_of(student, material.student).to(student.device)
    model.restore(weights)
    found = model.probabilities(examples_of(student, material, items), exam.settings.precision)
    records = [answered(*pair, exam.transfer) for pair in zip(material.questions, found, strict=True)]
    if material.replies or material.imported:
        for record, context in zip(records, material.contexts(items), strict=True):
            record["teacher"] = teaching(context)
    for record, question, payload in zip(records, material.questions, material.payloads(items), strict=False):
        record["words"] = disclosure(question, payload)
    for record, bits in zip(records, material.bits, strict=False):
        record["bits"] = items[bits.key].facts
    records[0]["files"] = _payload_log(
        f"transfer-{exam.transfer}" if exam.transfer else "scored", material, items
    )
    if exam.save_model:
        records[0]["files"][FILE] = saved_bytes(student.files, material, weights, items)
    return records


def dry_run(student: Pretrained, shard: DryRun, items: Items) -> list[Record]:
    """An endpoint's tokenizer is unknown, so the student's counts in its place."""
    material, tutor = shard.material, shard.material.tutor
    assert tutor
    tokenizer = (
        tokenizer_of(tutor.models["teacher"].on_this_node())
        if "teacher" in tutor.models
        else student.tokenizer
    )
    records: list[Record] = []
    briefing = material.briefing(items)
    for question, payload in zip(material.questions, material.payloads(items), strict=True):
        tokens = 0 if payload.is_empty else len(prompt_tokens(tokenizer, briefing, payload.query))
        records.append({"case": question.id, "query": payload.query, "prompt_tokens": tokens})
        records[-1]["words"] = disclosure(question, payload)
        if isinstance(tutor.teacher, EndpointTeacher):
            records[-1]["dollars"] = tutor.teacher.limits.cost(tokens, briefing.max_tokens) if tokens else 0
    records[0]["files"] = _payload_log("all", material, items)
    return records


def _payload_log(name: str, material: Material, items: Items) -> dict[str, bytes]:
    """A request is the briefing, with one query added to its opening."""
    if not material.tutor:
        return {}
    pairs = zip(material.questions, material.queries(items), strict=True)
    lines = "".join(json.dumps({"case": question.id, "query": query}) + "\n" for question, query in pairs)
    briefing = material.briefing(items).model_dump_json(indent=2)
    return {f"payloads/{name}.jsonl": lines.encode(), "payloads/briefing.json": briefing.encode()}
