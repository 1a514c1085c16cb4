"""The instruction and demonstrations that open every request."""

from pathlib import Path

from knowsweep.errors import InputError
from knowsweep.settings import Settings
from knowsweep.toolkit.choice.questions import LETTERS
from knowsweep.toolkit.llm.chat import Briefing
from knowsweep_distill.keywords import phrases
from knowsweep_distill.privacy.gate import KEYWORDS_LABEL, admit
from knowsweep_distill.privacy.patterns import shaped_identifiers
from knowsweep_distill.settings import KeywordSettings

_SHIPPED = Path(__file__).parent / "demonstrations"
NO_RELATION = "No relationship can be found."
_INSTRUCTION = (
    "Each item below gives the keywords of a question and its candidate answers. First write a short context "
    "about the keywords. Then, for each candidate, state what is known of it and how that bears on the "
    "context. "
    f'Where it has no bearing, end with "{NO_RELATION}" Finish by naming the answer.'
)


class Demonstration(Settings):
    question: str  # never sent: its keywords are drawn as those of real questions are
    options: list[str]
    overall: str
    specific: list[str]
    answer: str


class Demonstrations(Settings):
    author: str
    role: str
    examples: list[Demonstration]


def read_demonstrations(name: str) -> Demonstrations:
    path = _SHIPPED / f"{name}.json" if name in ("medical", "general") else Path(name).expanduser()
    try:
        return Demonstrations.model_validate_json(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"demonstrations={name} is not medical, general or a JSON file like them: {error}"
        ) from None


def briefing_of(demonstrations: Demonstrations, keywords: KeywordSettings, max_tokens: int) -> Briefing:
    parts = [_INSTRUCTION]
    for each in demonstrations.examples:
        content = [each.question, *each.options]
        payload = admit(content, phrases([each.question])[0], shaped_identifiers(content), keywords)
        lines = [f"({letter}): {text}" for letter, text in zip(LETTERS, each.specific, strict=False)]
        parts.append(
            "\n".join([f"{payload.query} {each.overall}", *lines, f"Therefore, the answer is {each.answer}."])
        )
    opening = "\n\n".join(parts) + "\n\n"
    return Briefing(system=demonstrations.role, opening=opening, max_tokens=max_tokens, stop=KEYWORDS_LABEL)
