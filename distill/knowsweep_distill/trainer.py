"""Runs the distill task's shards on a worker: epochs, evaluations and dry runs."""

import json
from typing import Any

from knowsweep.llm.local import prompt_tokens
from knowsweep.llm.settings import EndpointTeacher
from knowsweep.models.files import ModelFiles
from knowsweep.models.pretrained import Pretrained, tokenizer_of
from knowsweep.questions.model import MultipleChoiceModel
from knowsweep.questions.saved_model import FILE
from knowsweep.questions.task import Epoch, Evaluation
from knowsweep.questions.training import Trainer
from knowsweep.task import Items, Record, StageEnd
from knowsweep_distill.students.data import DryRun, StudentData
from knowsweep_distill.students.models import student_of
from knowsweep_distill.students.passages import Passages, passages_of
from knowsweep_distill.students.storage import saved_bytes
from knowsweep_distill.teacher.metrics import reply_record, word_counts
from knowsweep_distill.teacher.pipeline import prompt_of


class StudentTrainer(Trainer[StudentData, Passages]):
    def __init__(self, files: ModelFiles) -> None:
        is_t5 = files.kind == "encoder_decoder"
        super().__init__(Pretrained(files, "AutoModelForSeq2SeqLM" if is_t5 else "AutoModel"))

    def build(self, data: StudentData) -> MultipleChoiceModel[Passages]:
        return student_of(self.backbone, data.student)

    def examples(self, data: StudentData, items: Items, training: bool = False) -> list[Passages]:
        contexts = data.student_contexts(items, training)
        return passages_of(self.backbone, data.student.max_tokens, data.questions, contexts)

    def run(self, shard: Any, items: Items) -> list[Record] | StageEnd:
        return self._dry_run(shard.data, items) if isinstance(shard, DryRun) else super().run(shard, items)

    def train(self, epoch: Epoch[StudentData], items: Items) -> StageEnd:
        end = super().train(epoch, items)
        if epoch.number == 1:
            end.record["files"] = _payload_log("train", epoch.train, items)
            end.record["files"] |= _payload_log("valid", epoch.valid, items)
        return end

    def evaluate(self, shard: Evaluation[StudentData], items: Items) -> list[Record]:
        records, model, *_ = self.predict(shard, items)
        data = shard.data
        if data.replies or data.imported:
            for record, context in zip(records, data.contexts(items), strict=True):
                record["teacher"] = reply_record(context)
        for record, question, payload in zip(records, data.questions, data.payloads(items), strict=False):
            record["words"] = word_counts(question, payload)
        for record, bits in zip(records, data.bits, strict=False):
            record["bits"] = items[bits.key].facts
        name = f"transfer-{shard.transfer}" if shard.transfer else "scored"
        records[0]["files"] = _payload_log(name, data, items)
        if shard.save_model:
            records[0]["files"][FILE] = saved_bytes(self.backbone.files, data, model.weights(), items)
        return records

    def _dry_run(self, data: StudentData, items: Items) -> list[Record]:
        """An endpoint's tokenizer is unknown, so the student's counts in its place."""
        assert data.pipeline
        teacher, files = data.pipeline.teacher, data.pipeline.models.get("teacher")
        tokenizer = tokenizer_of(files.on_this_node()) if files else self.backbone.tokenizer
        prompt, records = prompt_of(data.replies[0], items), list[Record]()
        for question, payload in zip(data.questions, data.payloads(items), strict=True):
            tokens = 0 if payload.is_empty else len(prompt_tokens(tokenizer, prompt, payload.query))
            records.append({"case": question.id, "query": payload.query, "prompt_tokens": tokens})
            records[-1]["words"] = word_counts(question, payload)
            if isinstance(teacher, EndpointTeacher):
                records[-1]["dollars"] = teacher.limits.cost(tokens, prompt.max_tokens) if tokens else 0
        records[0]["files"] = _payload_log("all", data, items)
        return records


def _payload_log(name: str, data: StudentData, items: Items) -> dict[str, bytes]:
    """Returns the files that show what was sent. A request is the shared prompt with one query added."""
    if not data.pipeline:
        return {}
    pairs = zip(data.questions, data.queries(items), strict=True)
    lines = "".join(json.dumps({"case": question.id, "query": query}) + "\n" for question, query in pairs)
    prompt = prompt_of(data.replies[0], items).model_dump_json(indent=2)
    return {f"payloads/{name}.jsonl": lines.encode(), "payloads/briefing.json": prompt.encode()}
