"""The distill task as the engine sees it. Planning and reducing import no torch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from knowsweep.graphs.sources import graph_artefact
from knowsweep.io.artefacts import Artefact, Item
from knowsweep.io.files import digest
from knowsweep.llm.settings import EndpointTeacher, LocalTeacher
from knowsweep.models.files import AuxiliaryModel, ModelFiles, find_model, remembered_digest
from knowsweep.questions.answers import AnswerStyle
from knowsweep.questions.datasets import QuestionLoader, Split
from knowsweep.questions.metrics import learning_curves
from knowsweep.questions.task import Epoch, Exam, plan_training, question_files, trained_resident
from knowsweep.questions.reader import read_questions
from knowsweep.report.panels import Panel, TradeOff
from knowsweep.settings import Config
from knowsweep.task import Items, Plan, Record, StageEnd, Summary
from knowsweep_distill.teacher import replies
from knowsweep_distill.teacher.prompt import read_demonstrations
from knowsweep_distill.teacher.imported import Imports
from knowsweep_distill.students.data import DryRun, Material
from knowsweep_distill.teacher.metrics import summarise
from knowsweep_distill.privacy.vocabulary import vocabulary_artefact
from knowsweep_distill.settings import DistillSettings, ImportedTeacher
from knowsweep_distill.teacher.pipeline import Tutor, by_model

if TYPE_CHECKING:
    from knowsweep_distill.workshop import Workshop

Shard = Epoch[Material] | Exam[Material] | DryRun


class DistillTask:
    headline: Sequence[str] = (
        "accuracy",
        "teacher_accuracy",
        "privacy_budget",
        "missing_context",
        "requests",
        "prompt_tokens",
        "dollars_at_full_length",
    )
    trade_off = TradeOff("The privacy curve", "-privacy_budget", "accuracy")

    def __init__(self) -> None:
        # A sweep plans many trials on the same files.
        self._find, self._library, self._replies = cache(find_model), QuestionLoader(), cache(_replies)
        imports = cache(_imports)
        self._imported = cache(lambda path, files, split: imports(path, files).contexts(split.questions))

    def plan(self, config: Config) -> Plan:
        settings = DistillSettings.parse(config)
        student, teacher = settings.student, settings.teacher
        self._library.for_training(settings.dataset)  # before the wait for a download
        backbone, tutor = self._find(settings.backbone), self._tutor(settings)
        plan = plan_training(
            settings,
            config,
            self._library,
            lambda split: self._material(settings, tutor, split),
            trained_resident(backbone, not student.lora_rank, settings.training.processes),
        )
        public = {
            "student": student.model_dump(),
            "backbone": backbone.label,
            "teacher": {"kind": teacher.kind},
        }
        data, protocol = {**plan.data, **backbone.checksum}, dict(plan.protocol)
        if tutor:
            name = tutor.teacher.model if isinstance(tutor.teacher, EndpointTeacher) else tutor.teacher.path
            public["teacher"] = {"kind": teacher.kind, "name": name.rpartition("/")[2]}
            public["keywords"] = settings.keywords.model_dump(exclude={"tagger", "pipeline"})
            data |= {name: value for each in tutor.models.values() for name, value in each.checksum.items()}
            data[f"demonstrations {settings.demonstrations}"] = digest(
                read_demonstrations(settings.demonstrations).model_dump()
            )
            data |= {f"graph {settings.graph.name}": tutor.graph.key} if tutor.graph else {}
            data["vocabulary"] = tutor.vocabulary.key
        if isinstance(teacher, ImportedTeacher):
            protocol["contexts"] = "imported, not privacy-preserving"
            if student.context != "none":
                data[f"contexts {teacher.path.name}"] = remembered_digest(teacher.path.expanduser())
        elif not settings.screen.enabled:
            protocol["contexts"] = "unscreened"
        plan = replace(plan, protocol=protocol, settings={**plan.settings, **public}, data=data)
        return _as_dry_run(plan, settings) if settings.dry_run else plan

    def input_files(self, config: Config) -> list[str]:
        settings = DistillSettings.parse(config)
        own = [settings.demonstrations] if settings.demonstrations.endswith(".json") else []
        own += [str(settings.teacher.path)] if isinstance(settings.teacher, ImportedTeacher) else []
        return question_files(config) + own + (settings.graph.uploads() if settings.uses_graph else [])

    def reduce(self, records: Sequence[Record]) -> Summary:
        return summarise(records)

    def panels(self, records: Sequence[Record], folder: Path) -> list[Panel]:
        return learning_curves(records)

    def fetch(self, artefacts: Sequence[Artefact], items: Items, folder: Path) -> list[Item]:
        return replies.fetch(artefacts, items, folder)

    def load(self, source: ModelFiles) -> Workshop:
        from knowsweep_distill.workshop import Workshop

        return Workshop(source)

    def prepare(self, loaded: Workshop, artefacts: Sequence[Artefact], items: Items) -> list[Item]:
        from knowsweep_distill.teacher.compute import prepare

        return prepare(loaded, artefacts, items)

    def run(self, loaded: Workshop, shard: Shard, items: Items) -> list[Record] | StageEnd:
        from knowsweep_distill.trainer import dry_run, examine, train

        loaded.clear()
        if isinstance(shard, DryRun):
            return dry_run(loaded.student, shard, items)
        return (
            train(loaded.student, shard, items)
            if isinstance(shard, Epoch)
            else examine(loaded.student, shard, items)
        )

    def _tutor(self, settings: DistillSettings) -> Tutor | None:
        teacher, keywords = settings.teacher, settings.keywords
        if settings.student.context == "none" or isinstance(teacher, ImportedTeacher):
            return None
        helpers = {
            "screen": settings.screen if settings.screen.enabled else None,
            "tagger": keywords.tagger if keywords.extractor == "tagger" else None,
            "teacher": teacher if isinstance(teacher, LocalTeacher) else None,
        }
        graph = graph_artefact(settings.graph) if settings.uses_graph else None
        return Tutor(
            teacher,
            read_demonstrations(settings.demonstrations),
            keywords,
            {role: self._helper(settings, role, helper) for role, helper in helpers.items() if helper},
            graph,
            vocabulary_artefact(keywords.vocabulary, graph),
        )

    def _helper(self, settings: DistillSettings, role: str, helper: AuxiliaryModel) -> ModelFiles:
        return self._find(helper.beside(settings.backbone), role.replace("tagger", "keywords.tagger"))

    def _material(self, settings: DistillSettings, tutor: Tutor | None, split: Split) -> Material:
        material = Material(split.questions, settings.student)
        if isinstance(settings.teacher, ImportedTeacher) and settings.student.context != "none":
            path, datasets = (
                settings.teacher.path.expanduser(),
                (settings.dataset, *settings.transfer.values()),
            )
            files = tuple((*named, each.answers) for each in datasets for named in each.split_files().items())
            return replace(material, imported=self._imported(path, files, split))
        if not tutor:
            return material
        asked = self._replies(tutor, split)
        bits = [
            by_model(
                "surprisal",
                self._helper(settings, "bits", settings.bits),
                {"text": question.text},
                reply.needs[:1],
            )
            for question, reply in zip(split.questions[: settings.bits.questions], asked, strict=False)
        ]
        return replace(material, tutor=tutor, replies=asked, bits=bits)


def _imports(path: Path, files: Sequence[tuple[str, Path, AnswerStyle | None]]) -> Imports:
    return Imports(path, [(split, read_questions(file, style)) for split, file, style in files])


def _replies(tutor: Tutor, split: Split) -> list[Artefact]:
    return tutor.replies(split.questions)


def _as_dry_run(plan: Plan, settings: DistillSettings) -> Plan:
    """One shard, with each question that any epoch or exam would ask about."""
    shards: Any = plan.shards
    materials = [shards[0].train, shards[0].valid, *(exam.material for exam in shards[plan.stages :])]
    if not materials[0].tutor:
        return replace(
            plan, shards=[], stages=0, rungs=(), protocol={"dry_run": "of trials that ask no teacher"}
        )
    asked = {
        reply: question
        for each in materials
        for reply, question in zip(each.replies, each.questions, strict=True)
    }
    shard = DryRun(Material(list(asked.values()), settings.student, materials[0].tutor, list(asked)))
    resident = replace(plan.resident, processes=1)
    return replace(
        plan,
        resident=resident,
        shards=[shard],
        stages=0,
        rungs=(),
        protocol={"dataset": settings.dataset.name, "dry_run": True},
    )
