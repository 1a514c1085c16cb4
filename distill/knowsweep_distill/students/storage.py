"""A saved student: its trained weights, and how to get the context for a new question."""

from collections.abc import Mapping

import numpy as np

from knowsweep.io.artefacts import Item, prefixed
from knowsweep.llm.chat import SharedPrompt
from knowsweep.llm.settings import EndpointTeacher, LocalTeacher
from knowsweep.models.files import BackboneSettings, ModelFiles
from knowsweep.questions.saved_model import WEIGHTS, Manifest
from knowsweep.task import Items
from knowsweep_distill.students.data import Material
from knowsweep_distill.privacy.vocabulary import VERSION
from knowsweep_distill.settings import KeywordSettings, StudentSettings

LABEL = "knowsweep_student"
GRAPH = "graph/"


class StudentManifest(Manifest):
    student: StudentSettings
    # Absent if the student reads no context, or imported ones.
    teacher: LocalTeacher | EndpointTeacher | None = None
    briefing: SharedPrompt | None = None
    gate: int = 1  # the version that the briefing passed
    keywords: KeywordSettings | None = None
    models: dict[str, BackboneSettings] = {}  # noqa: RUF012


def saved_bytes(
    backbone: ModelFiles, material: Material, weights: Mapping[str, np.ndarray], items: Items
) -> bytes:
    arrays = prefixed(WEIGHTS, weights)
    manifest = StudentManifest(
        backbone=backbone.reference(), backbone_files=backbone.files_digest, student=material.student
    )
    if tutor := material.tutor:
        models = {role: files.reference() for role, files in tutor.models.items()}
        parts = {
            "teacher": tutor.teacher,
            "briefing": material.briefing(items),
            "gate": VERSION,
            "keywords": tutor.keywords,
            "models": models,
        }
        manifest = manifest.model_copy(update=parts)
        arrays |= prefixed(GRAPH, items[tutor.graph.key].arrays) if tutor.graph else {}
    return Item(manifest.model_dump(mode="json"), arrays).to_bytes(LABEL)
