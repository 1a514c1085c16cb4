"""Questions with the sources of their contexts, and reading those once they exist."""

from collections.abc import Sequence
from dataclasses import dataclass

from knowsweep.io.artefacts import Artefact
from knowsweep.llm.chat import SharedPrompt
from knowsweep.questions.questions import Question
from knowsweep.task import Items
from knowsweep_distill.teacher.parsing import Context, parse_reply, split_relation
from knowsweep_distill.privacy.gate import Payload
from knowsweep_distill.settings import StudentSettings
from knowsweep_distill.teacher.pipeline import Tutor


@dataclass(frozen=True)
class Material:
    questions: Sequence[Question]
    student: StudentSettings
    tutor: Tutor | None = None
    replies: Sequence[Artefact] = ()
    bits: Sequence[Artefact] = ()  # of the first few questions
    imported: Sequence[Context | None] = ()

    @property
    def needs(self) -> list[Artefact]:
        return [*self.replies, *self.requests]

    @property
    def requests(self) -> list[Artefact]:
        """The payloads and the briefing."""
        return list(dict.fromkeys(need for reply in self.replies for need in reply.needs))

    @property
    def exam_needs(self) -> list[Artefact]:
        return [*self.bits, *filter(None, [self.tutor.graph if self.tutor else None])]

    def payloads(self, items: Items) -> list[Payload]:
        return [Payload.parse(items[reply.needs[0].key].facts) for reply in self.replies]

    def briefing(self, items: Items) -> SharedPrompt:
        return SharedPrompt.parse(items[self.replies[0].needs[1].key].facts)

    def queries(self, items: Items) -> list[str | None]:
        """None where the gate left nothing to ask about."""
        return [None if payload.is_empty else payload.query for payload in self.payloads(items)]

    def contexts(self, items: Items) -> Sequence[Context | None]:
        """None where the teacher gave no whole reply, or was not asked."""
        replies = [items[reply.key].facts for reply in self.replies]
        parsed = [
            parse_reply(reply["text"], question.options) if reply["complete"] else None
            for reply, question in zip(replies, self.questions, strict=False)
        ]
        return parsed or self.imported or [None] * len(self.questions)

    def readings(self, items: Items, training: bool = False) -> list[Context]:
        """What the student is shown, which never includes a decision."""
        student, shown = self.student, []
        for question, context in zip(self.questions, self.contexts(items), strict=True):
            # In training only: elsewhere, a blank would tell the student that the teacher was wrong.
            if not context or (
                training and student.only_when_right and list(context.decision or ()) != [question.answer]
            ):
                context = Context.blank(len(question.options))
            specific = [each if student.relations else split_relation(each)[0] for each in context.specific]
            shown.append(
                Context(
                    context.overall * (student.context in ("all", "overall")),
                    tuple(each * (student.context in ("all", "specific")) for each in specific),
                )
            )
        return shown


@dataclass(frozen=True)
class DryRun:
    """A shard that stops at the gate."""

    material: Material

    @property
    def needs(self) -> list[Artefact]:
        return self.material.requests
