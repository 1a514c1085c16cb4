"""The chat model that words a benchmark, if there is one."""

from collections.abc import Sequence

from tqdm import trange

from knowsweep.llm.chat import Reply, SharedPrompt
from knowsweep.llm.endpoint import LOG, Endpoint
from knowsweep.llm.settings import EndpointTeacher
from knowsweep.models.files import find_model
from knowsweep_editing.data.builder.settings import BuildSettings

_SYSTEM = "You word questions for a medical benchmark. Reply in the layout of the examples, and add nothing."


def written_lines(settings: BuildSettings, opening: str, queries: Sequence[str]) -> list[list[str]]:
    """The lines of each reply. There are none without a teacher, or for a reply that was cut off."""
    if not (teacher := settings.teacher):
        return [[] for _ in queries]
    briefing = SharedPrompt(system=_SYSTEM, opening=opening, max_tokens=teacher.max_tokens, stop="\n\n")
    replies: list[Reply] = []
    if isinstance(teacher, EndpointTeacher):
        endpoint = Endpoint(teacher.url, teacher.model, teacher.limits, settings.out.expanduser() / LOG)
        replies = endpoint.replies(briefing, queries)
    else:
        from knowsweep.llm.local import LocalChat
        from knowsweep.models.decoder import Decoder

        chat = LocalChat(Decoder(find_model(teacher.beside(settings.backbone), "teacher")))
        for start in trange(
            0, len(queries), teacher.batch, desc="wording", unit="batch", delay=5, mininterval=5
        ):
            replies += chat.replies(briefing, queries[start : start + teacher.batch])
    return [[line.strip() for line in each.text.strip().splitlines()] * each.complete for each in replies]


def credit(settings: BuildSettings, written: int, texts: int, what: str) -> str:
    """A line for the data card."""
    if not (teacher := settings.teacher):
        return f"No language model wrote any of the {what}: all come from templates."
    name = (
        (teacher.model if isinstance(teacher, EndpointTeacher) else teacher.path)
        .rstrip("/")
        .rpartition("/")[2]
    )
    return (
        f"**LLM-written:** {written} of {texts} {what} were written by {name}, and nobody has checked them. "
        "The others come from templates. `llm_written` lists such fields in each case."
    )
