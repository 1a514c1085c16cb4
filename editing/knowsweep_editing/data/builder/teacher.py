"""The chat model that writes a benchmark's questions, if there is one."""

from collections.abc import Sequence
from itertools import batched

from tqdm import tqdm

from knowsweep.llm.chat import SharedPrompt
from knowsweep.llm.endpoint import LOG, Endpoint
from knowsweep.llm.local import LocalChat
from knowsweep.llm.settings import EndpointTeacher
from knowsweep.models.decoder import Decoder
from knowsweep.models.files import find_model
from knowsweep_editing.data.builder.settings import BuildSettings

_SYSTEM = "You word questions for a medical benchmark. Reply in the layout of the examples, and add nothing."


def ask_teacher(settings: BuildSettings, examples: str, queries: Sequence[str]) -> list[list[str]]:
    """Return each reply's lines. There are none without a teacher, or for a reply that was cut off."""
    if not (teacher := settings.teacher):
        return [[] for _ in queries]
    prompt = SharedPrompt(system=_SYSTEM, opening=examples, max_tokens=teacher.max_tokens, stop="\n\n")
    if isinstance(teacher, EndpointTeacher):
        endpoint = Endpoint(teacher.url, teacher.model, teacher.limits, settings.out.expanduser() / LOG)
        replies = endpoint.replies(prompt, queries)
    else:
        chat = LocalChat(Decoder(find_model(teacher.beside(settings.backbone), "teacher")))
        batches = list(batched(queries, teacher.batch, strict=False))
        progress = tqdm(batches, desc="teacher", unit="batch", delay=5, mininterval=5)
        replies = [reply for batch in progress for reply in chat.replies(prompt, batch)]
    return [[line.strip() for line in each.text.strip().splitlines()] * each.complete for each in replies]


def authorship_note(settings: BuildSettings, written: int, texts: int, what: str) -> str:
    if not (teacher := settings.teacher):
        return f"No language model wrote any of the {what}: all come from templates."
    model = teacher.model if isinstance(teacher, EndpointTeacher) else teacher.path
    name = model.rstrip("/").rpartition("/")[2]
    return (
        f"**LLM-written:** {written} of {texts} {what} were written by {name}, and nobody has checked them. "
        "The others come from templates. `llm_written` lists such fields in each case."
    )
