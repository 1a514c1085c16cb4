"""The instruction and demonstrations that open every request."""

import re
from collections.abc import Sequence
from pathlib import Path

from knowsweep.errors import InputError
from knowsweep.io.words import Span
from knowsweep.llm.chat import SharedPrompt
from knowsweep.llm.layout import Layout, Line
from knowsweep.questions.questions import LETTERS
from knowsweep.settings import Settings
from knowsweep_distill.keywords.phrases import phrases
from knowsweep_distill.privacy.gate import KEYWORDS_LABEL, Flagged, admit, admit_prose
from knowsweep_distill.privacy.text import plain
from knowsweep_distill.privacy.vocabulary import Vocabulary
from knowsweep_distill.settings import KeywordSettings
from knowsweep_distill.teacher.parsing import parse_decision

_SHIPPED = Path(__file__).parent / "demonstrations"
_NAMES = ("medical", "general")
_VERDICT = "Therefore, the answer is"
_EXAMPLE = re.compile(
    rf"{KEYWORDS_LABEL} ([^\n]*)\nCandidate Answers: ([^\n]*)\nContext: (.*?)\n{_VERDICT} (.*?)\.\n\n",
    re.DOTALL,
)
_INSTRUCTION = (
    "Each item below gives the keywords of a question and its candidate answers. First write a short context "
    "about the keywords. Then, for each candidate, state what is known of it and how that bears on the "
    'context. Where it has no bearing, end with "No relationship can be found." Finish by naming the answer.'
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

    def contents(self) -> list[list[str]]:
        """Returns each example's texts and then the role, as the gate reads them."""
        texts = [[each.question, *each.options, each.overall, *each.specific] for each in self.examples]
        return [list(map(plain, each)) for each in (*texts, [self.role])]

    def prose(self) -> list[str]:
        return [self.role, *(text for each in self.examples for text in (each.overall, *each.specific))]


def read_demonstrations(name: str) -> Demonstrations:
    path = _SHIPPED / f"{name}.json" if name in _NAMES else Path(name).expanduser()
    try:
        written = Demonstrations.model_validate_json(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"demonstrations={name} is not medical, general or a JSON file like them: {error}"
        ) from None
    for number, each in enumerate(written.examples, 1):
        if parse_decision(each.answer, each.options) is None:
            raise InputError(
                f"demonstrations={name}: the answer of example {number} must be like (a), or None."
            )
    return written


def shared_prompt(
    written: Demonstrations,
    flagged: Sequence[Flagged],
    keywords: KeywordSettings,
    vocabulary: Vocabulary,
    max_tokens: int,
) -> SharedPrompt:
    """Passes the demonstrations through the gate. `flagged` is what the screen found in their contents."""
    public = {text for name in _NAMES for text in read_demonstrations(name).prose()}

    def prose(text: str, spans: Sequence[Span]) -> str:
        return text if text in public else admit_prose(plain(text), spans, vocabulary)

    parts = [_INSTRUCTION]
    for each, content, found in zip(written.examples, written.contents(), flagged, strict=False):
        asked = 1 + len(each.options)
        payload = admit(content[:asked], phrases(content[:1])[0], found[:asked], keywords, vocabulary)
        overall, *specific = map(prose, [each.overall, *each.specific], found[asked:], strict=True)
        lines = [f"({letter}): {text}" for letter, text in zip(LETTERS, specific, strict=False)]
        chosen = sorted(parse_decision(each.answer, each.options) or ())
        answer = " and ".join(f"({LETTERS[place]})" for place in chosen) or "None"
        parts.append("\n".join([f"{payload.query} {overall}", *lines, f"{_VERDICT} {answer}."]))
    system, opening = prose(written.role, flagged[-1][0]), "\n\n".join(parts) + "\n\n"
    return SharedPrompt(system=system, opening=opening, max_tokens=max_tokens, stop=KEYWORDS_LABEL)


def reply_layout(options: int) -> Layout:
    letters = LETTERS[:options]
    verdict = Line("answer", f"{_VERDICT} ", tuple(f"({letter})." for letter in letters))
    return Layout(
        (Line("context"), *(Line(f"candidate_{letter}", f"({letter}): ") for letter in letters), verdict)
    )


def demonstrations_in(prompt: SharedPrompt) -> Demonstrations:
    """Recovers the demonstrations of a prompt, with their keywords in place of their questions."""
    examples = []
    for keywords, options, reply, answer in _EXAMPLE.findall(prompt.opening):
        overall, *specific = re.split(r"\n\([a-z]\): ", reply)
        choices = re.split(r"(?:^| )\([a-z]\) ", options)[1:]
        texts = {"overall": overall, "specific": specific, "answer": answer}
        examples.append(Demonstration(question=keywords, options=choices, **texts))
    return Demonstrations(author="", role=prompt.system, examples=examples)
