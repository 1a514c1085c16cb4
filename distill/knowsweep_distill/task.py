"""The distill task as the engine sees it. Planning and reducing import no torch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from knowsweep.graphs.sources import graph_artefact
from knowsweep.io.artefacts import Artefact, Item
from knowsweep.io.files import digest
from knowsweep.llm.settings import EndpointTeacher, LocalTeacher
from knowsweep.models.files import AuxiliaryModel, ModelFiles, cached_file_digest
from knowsweep.questions.answers import AnswerStyle
from knowsweep.questions.datasets import Split
from knowsweep.questions.reader import read_questions
from knowsweep.questions.task import MultipleChoiceTask
from knowsweep.report.panels import TradeOff
from knowsweep.settings import Config
from knowsweep.task import Items, Plan, Record, Summary
from knowsweep_distill.privacy.vocabulary import vocabulary_artefact
from knowsweep_distill.settings import DistillSettings, ImportedTeacher
from knowsweep_distill.students.data import DryRun, StudentData
from knowsweep_distill.teacher.imported import ImportedContexts
from knowsweep_distill.teacher.metrics import summarise
from knowsweep_distill.teacher.pipeline import TeacherPipeline, fetch, surprisal
from knowsweep_distill.teacher.prompt import read_demonstrations


class DistillTask(MultipleChoiceTask):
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
        super().__init__()
        self._replies = cache(lambda pipeline, split: pipeline.replies(split.questions))
        imports = cache(_imports)
        self._imported = cache(lambda path, files, split: imports(path, files).contexts(split.questions))

    def plan(self, config: Config) -> Plan:
        settings = DistillSettings.parse(config)
        student, teacher = settings.student, settings.teacher
        backbone, pipeline = self._backbone(settings), self._pipeline(settings)
        data_of = partial(self._data, settings, pipeline)
        plan = self._plan(settings, config, backbone, data_of, trains_backbone=not student.lora_rank)
        public = {**plan.settings, "student": student.model_dump(), "teacher": {"kind": teacher.kind}}
        data, protocol = dict(plan.data), dict(plan.protocol)
        if pipeline:
            asked = pipeline.teacher
            name = asked.model if isinstance(asked, EndpointTeacher) else asked.path
            public["teacher"] = {"kind": teacher.kind, "name": name.rpartition("/")[2]}
            public["structured_replies"] = settings.structured_replies
            public["keywords"] = settings.keywords.model_dump(exclude={"tagger", "pipeline"})
            for files in pipeline.models.values():
                data |= files.checksum
            written = read_demonstrations(settings.demonstrations)
            data[f"demonstrations {settings.demonstrations}"] = digest(written.model_dump())
            data |= {f"graph {settings.graph.name}": pipeline.graph.key} if pipeline.graph else {}
            data["vocabulary"] = pipeline.vocabulary.key
        if isinstance(teacher, ImportedTeacher):
            protocol["contexts"] = "imported, not privacy-preserving"
            if student.context != "none":
                data[f"contexts {teacher.path.name}"] = cached_file_digest(teacher.path.expanduser())
        elif not settings.screen.enabled:
            protocol["contexts"] = "unscreened"
        plan = replace(plan, protocol=protocol, settings=public, data=data)
        return _as_dry_run(plan, settings) if settings.dry_run else plan

    def input_files(self, config: Config) -> list[str]:
        settings = DistillSettings.parse(config)
        own = [settings.demonstrations] if settings.demonstrations.endswith(".json") else []
        own += [str(settings.teacher.path)] if isinstance(settings.teacher, ImportedTeacher) else []
        return super().input_files(config) + own + (settings.graph.uploads() if settings.uses_graph else [])

    def reduce(self, records: Sequence[Record]) -> Summary:
        return summarise(records)

    def fetch(self, artefacts: Sequence[Artefact], items: Items, folder: Path) -> list[Item]:
        return fetch(artefacts, items, folder)

    def load(self, source: ModelFiles) -> object:
        from knowsweep_distill.trainer import StudentTrainer  # noqa: PLC0415 (only workers import torch)

        return StudentTrainer(source)

    def _pipeline(self, settings: DistillSettings) -> TeacherPipeline | None:
        teacher, keywords = settings.teacher, settings.keywords
        if settings.student.context == "none" or isinstance(teacher, ImportedTeacher):
            return None
        roles = {
            "screen": settings.screen if settings.screen.enabled else None,
            "tagger": keywords.tagger if keywords.extractor == "tagger" else None,
            "teacher": teacher if isinstance(teacher, LocalTeacher) else None,
        }
        graph = graph_artefact(settings.graph) if settings.uses_graph else None
        written = read_demonstrations(settings.demonstrations)
        models = {role: self._auxiliary(settings, role, model) for role, model in roles.items() if model}
        vocabulary = vocabulary_artefact(keywords.vocabulary, graph)
        return TeacherPipeline(
            teacher, written, keywords, models, graph, vocabulary, settings.structured_replies
        )

    def _auxiliary(self, settings: DistillSettings, role: str, model: AuxiliaryModel) -> ModelFiles:
        return self._find_model(model.beside(settings.backbone), role.replace("tagger", "keywords.tagger"))

    def _data(self, settings: DistillSettings, pipeline: TeacherPipeline | None, split: Split) -> StudentData:
        data = StudentData(split.questions, settings.student)
        if isinstance(settings.teacher, ImportedTeacher) and settings.student.context != "none":
            datasets = (settings.dataset, *settings.transfer.values())
            files = tuple((*named, each.answers) for each in datasets for named in each.split_files().items())
            return replace(data, imported=self._imported(settings.teacher.path.expanduser(), files, split))
        if not pipeline:
            return data
        replies = self._replies(pipeline, split)
        bits = [
            surprisal(self._auxiliary(settings, "bits", settings.bits), question, reply)
            for question, reply in zip(split.questions[: settings.bits.questions], replies, strict=False)
        ]
        return replace(data, pipeline=pipeline, replies=replies, bits=bits)


def _imports(path: Path, files: Sequence[tuple[str, Path, AnswerStyle | None]]) -> ImportedContexts:
    return ImportedContexts(path, [(split, read_questions(file, style)) for split, file, style in files])


def _as_dry_run(plan: Plan, settings: DistillSettings) -> Plan:
    """Replaces the shards with one that holds every question that the teacher would be asked about."""
    shards: Any = plan.shards
    splits = [shards[0].train, shards[0].valid, *(each.data for each in shards[plan.stages :])]
    plan = replace(plan, shards=[], stages=0, rungs=())
    if not (pipeline := splits[0].pipeline):
        return replace(plan, protocol={"dry_run": "of trials that ask no teacher"})
    asked = dict(pair for each in splits for pair in zip(each.replies, each.questions, strict=True))
    shard = DryRun(StudentData(list(asked.values()), settings.student, pipeline, list(asked)))
    protocol = {"dataset": settings.dataset.name, "dry_run": True}
    return replace(plan, resident=replace(plan.resident, processes=1), shards=[shard], protocol=protocol)
