"""One split's questions with the sources of their contexts, and what a student reads of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from knowsweep.io.artefacts import Artefact
from knowsweep.questions.questions import Question
from knowsweep.task import Items
from knowsweep_distill.privacy.gate import Payload
from knowsweep_distill.settings import StudentSettings
from knowsweep_distill.teacher.parsing import Context, parse_reply, split_relation
from knowsweep_distill.teacher.pipeline import TeacherPipeline, payload_of


@dataclass(frozen=True)
class StudentData:
    questions: Sequence[Question]
    student: StudentSettings
    pipeline: TeacherPipeline | None = None
    replies: Sequence[Artefact] = ()
    bits: Sequence[Artefact] = ()  # of the first few questions
    imported: Sequence[Context | None] = ()

    @property
    def needs(self) -> list[Artefact]:
        return [*self.replies, *self.requests]

    @property
    def requests(self) -> list[Artefact]:
        """These are the payloads and the shared prompt."""
        return list(dict.fromkeys(need for reply in self.replies for need in reply.needs))

    @property
    def evaluation_needs(self) -> list[Artefact]:
        return [*self.bits, *filter(None, [self.pipeline.graph if self.pipeline else None])]

    def payloads(self, items: Items) -> list[Payload]:
        return [payload_of(reply, items) for reply in self.replies]

    def queries(self, items: Items) -> list[str | None]:
        """A query is None where the gate left nothing to ask about."""
        return [None if payload.is_empty else payload.query for payload in self.payloads(items)]

    def contexts(self, items: Items) -> Sequence[Context | None]:
        """A context is None where the teacher gave no whole reply, or was not asked."""
        replies = [items[reply.key].facts for reply in self.replies]
        parsed = [
            parse_reply(reply["text"], question.options) if reply["complete"] else None
            for reply, question in zip(replies, self.questions, strict=False)
        ]
        return parsed or self.imported or [None] * len(self.questions)

    def student_contexts(self, items: Items, training: bool = False) -> list[Context]:
        """Returns the parts of each context that the student reads, which never include the decision."""
        student, shown = self.student, []
        for question, context in zip(self.questions, self.contexts(items), strict=True):
            # In training only: elsewhere, a blank would tell the student that the teacher was wrong.
            must_be_right = training and student.only_when_right
            if not context or (must_be_right and context.decision != frozenset([question.answer])):
                context = Context("", ("",) * len(question.options))
            parts = [each if student.relations else split_relation(each)[0] for each in context.specific]
            specific = tuple(each * (student.context in ("all", "specific")) for each in parts)
            shown.append(Context(context.overall * (student.context in ("all", "overall")), specific))
        return shown


@dataclass(frozen=True)
class DryRun:
    """A shard that stops at the gate."""

    data: StudentData

    @property
    def needs(self) -> list[Artefact]:
        return self.data.requests
