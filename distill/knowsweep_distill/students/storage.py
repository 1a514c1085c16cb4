"""A saved student: its trained weights, and how to get the context for a new question."""

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, ArtefactCache, Item, prefixed
from knowsweep.io.files import digest
from knowsweep.llm.chat import SharedPrompt
from knowsweep.llm.settings import EndpointTeacher, LocalTeacher
from knowsweep.models.files import BackboneSettings, ModelFiles, find_model
from knowsweep.questions.saved_model import Arrays, ModelManifest
from knowsweep.task import Items
from knowsweep_distill.privacy.vocabulary import VERSION, vocabulary_artefact
from knowsweep_distill.settings import SCREEN, KeywordSettings, StudentSettings
from knowsweep_distill.students.data import StudentData
from knowsweep_distill.teacher.pipeline import TeacherPipeline, prompt_of
from knowsweep_distill.teacher.prompt import demonstrations_in, read_demonstrations

_GRAPH = "graph/"


class StudentManifest(ModelManifest):
    label, kind = "knowsweep_student", "student"

    student: StudentSettings
    # Absent if the student reads no context, or imported ones.
    teacher: LocalTeacher | EndpointTeacher | None = None
    briefing: SharedPrompt | None = None
    gate: int = 1  # the version that the shared prompt, `briefing`, passed
    keywords: KeywordSettings | None = None
    models: dict[str, BackboneSettings] = {}  # noqa: RUF012


def saved_bytes(backbone: ModelFiles, data: StudentData, weights: Arrays, items: Items) -> bytes:
    fields, graph = dict[str, object](student=data.student), {}
    if pipeline := data.pipeline:
        fields |= {"teacher": pipeline.teacher, "keywords": pipeline.keywords, "gate": VERSION}
        fields["briefing"] = prompt_of(data.replies[0], items)
        fields["models"] = {role: files.reference() for role, files in pipeline.models.items()}
        graph = prefixed(_GRAPH, items[pipeline.graph.key].arrays) if pipeline.graph else {}
    return StudentManifest.to_bytes(backbone, weights, graph, **fields)


def stored_pipeline(
    manifest: StudentManifest, saved: Item, url: str | None, dollars: float
) -> TeacherPipeline | None:
    """Rebuilds the way to the teacher. A prompt that an earlier gate made must pass the present one."""
    teacher, graph = manifest.teacher, None
    if not (teacher and manifest.briefing and manifest.keywords):
        return None
    if isinstance(teacher, EndpointTeacher):
        # Someone else's file must not decide where keywords and the API key go, nor leave out the screen.
        if not url:
            raise InputError(
                f"This student's teacher was at {teacher.url}. Give the address to use as teacher.url."
            )
        limits = teacher.limits.model_dump() | {"dollars": dollars}
        teacher = EndpointTeacher.parse(teacher.model_dump() | {"url": url, "limits": limits}, "teacher")
        manifest.models.setdefault("screen", BackboneSettings(path=SCREEN))
    if arrays := saved.part(_GRAPH):
        graph = Artefact("graph", {"saved": digest([each.tobytes().hex() for each in arrays.values()])})
        ArtefactCache().get(graph, lambda: Item({}, arrays))
    models = {role: find_model(settings, role) for role, settings in manifest.models.items()}
    prompt, keywords = manifest.briefing, manifest.keywords
    if manifest.gate == 1 and prompt.system == read_demonstrations("general").role:
        keywords = keywords.model_copy(update={"vocabulary": "general"})
    vocabulary = vocabulary_artefact(keywords.vocabulary, graph)
    rest = models, graph, vocabulary, prompt.structured
    if manifest.gate == VERSION:
        passed = Artefact("briefing", {"saved": prompt.model_dump()})
        ArtefactCache().get(passed, lambda: Item(prompt.model_dump()))
    else:
        # Another gate made it. Its keywords have been thinned or replaced already.
        whole = keywords.model_copy(update={"send": "keywords", "share": 1.0})
        passed = TeacherPipeline(teacher, demonstrations_in(prompt), whole, *rest).prompt
    return TeacherPipeline(teacher, passed, keywords, *rest)
